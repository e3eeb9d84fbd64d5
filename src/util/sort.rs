//! Putting a handful of items in order. The standard sort adds 7 KiB to a program at each use.

/// An insertion sort, so equal items keep their order.
pub(crate) fn sort_few<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    for next in 1..items.len() {
        let place = items[..next].partition_point(|it| key(it) <= key(&items[next]));
        (place..next).rev().for_each(|at| items.swap(at, at + 1));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_one() {
        let mut ours = [(2, 'a'), (1, 'b'), (2, 'c'), (0, 'd'), (1, 'e')];
        let mut theirs = ours;
        super::sort_few(&mut ours, |it| it.0);
        theirs.sort_by_key(|it| it.0);
        assert_eq!(ours, theirs);
    }
}
