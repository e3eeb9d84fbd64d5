.PHONY: exercise test-exercises test-node-order
exercise: ## List the exercises, or check your work on one: [N=1]
	@exec cargo run --quiet -p exercises -- $(if $(N),"$(N)")

test-exercises: ## Show that each exercise's checks fail its starter and pass its solution
	cargo test -p exercises --test checks

test-node-order: ## Check the order of callbacks in docs/from-node.md; needs node
	cargo test -p lessons --test node_order
