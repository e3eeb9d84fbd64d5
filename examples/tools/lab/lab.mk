.PHONY: lab lab-check lab-solution

# Through the environment and unexpanded, so that spaces, quotes and `$PORT` arrive as they were typed.
lab lab-check: export LAB_DIR = $(patsubst ~/%,$(HOME)/%,$(value DIR))
lab-check: export LAB_SERVER = $(value SERVER)

lab: ## Start the lab of docs/lab in a folder of your own: [DIR=my-server] [STARTER=python|node]
	@examples/lab/start "$(or $(STARTER),rust)" "$${LAB_DIR:-my-server}"

lab-check: ## Grade your server: [DIR=my-server] [SERVER="node my.mjs"] [STAGE=3] [ALL=1] [JSON=1]
	@exec cargo run -p lab -- $${LAB_DIR:+--dir="$$LAB_DIR"} $(STAGE:%=--stage=%) \
		$(if $(filter-out 0,$(ALL)),--all) $(if $(filter-out 0,$(JSON)),--json) \
		$(PATIENCE_MS:%=--patience-ms=%) -- "$$LAB_SERVER"

lab-solution: ## Print a stage's solution in Rust: STAGE=3
	@examples/lab/solutions/derive "$(STAGE)"
