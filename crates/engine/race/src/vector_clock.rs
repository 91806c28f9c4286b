//! A persistent vector clock, which counts the acquired releases of each chain.
//!
//! The clock is a trie with shared nodes. Copying is free, and joining two related clocks takes
//! time in proportion to their difference. With flat vectors, a kernel in which each group acquires
//! from the one before would take quadratic time.

use std::sync::Arc;

/// Wide leaves are joined by vector instructions, and narrow branches are quick to copy.
const LEAF_BITS: u32 = 5;
const BRANCH_BITS: u32 = 3;
const LEAF: usize = 1 << LEAF_BITS;
const BRANCH: usize = 1 << BRANCH_BITS;

type Tree = Option<Arc<Node>>;

#[derive(Clone, Default)]
pub(crate) struct VectorClock {
    root: Tree,
    /// The number of branch levels above the leaves.
    height: u32,
}

enum Node {
    Leaf([u32; LEAF]),
    Branch([Tree; BRANCH]),
}

/// The join of two tries. Reusing an input that equals the join keeps nodes shared.
enum Joined {
    Either,
    Left,
    Right,
    New(Arc<Node>),
}

/// The index of the child that leads to a chain, in a branch at `level`. The lowest branches are at
/// level 1.
fn child_index(chain: u32, level: u32) -> usize {
    (chain >> LEAF_BITS >> ((level - 1) * BRANCH_BITS)) as usize % BRANCH
}

fn height_for(chain: u32) -> u32 {
    (chain >> LEAF_BITS).checked_ilog2().map_or(0, |bit| bit / BRANCH_BITS + 1)
}

fn wrap_in_branch(child: Tree, index: usize) -> Tree {
    let mut children: [_; BRANCH] = Default::default();
    children[index] = Some(child?);
    Some(Arc::new(Node::Branch(children)))
}

impl Joined {
    fn new(left_adds: bool, right_adds: bool, union: impl FnOnce() -> Node) -> Joined {
        match (left_adds, right_adds) {
            (false, false) => Joined::Either,
            (true, false) => Joined::Left,
            (false, true) => Joined::Right,
            (true, true) => Joined::New(Arc::new(union())),
        }
    }

    fn tree(self, left: &Tree, right: &Tree) -> Tree {
        match self {
            Joined::Left => left.clone(),
            Joined::Either | Joined::Right => right.clone(),
            Joined::New(node) => Some(node),
        }
    }
}

fn join(left: &Tree, right: &Tree) -> Joined {
    match (left.as_deref(), right.as_deref()) {
        (None, None) => Joined::Either,
        (Some(_), None) => Joined::Left,
        (None, Some(_)) => Joined::Right,
        (Some(a), Some(b)) if std::ptr::eq(a, b) => Joined::Either,
        (Some(Node::Leaf(a)), Some(Node::Leaf(b))) => {
            let exceeds =
                |a: &[u32; LEAF], b| a.iter().zip(b).fold(false, |any, (a, b)| any | (a > b));
            let union = || Node::Leaf(std::array::from_fn(|index| a[index].max(b[index])));
            Joined::new(exceeds(a, b), exceeds(b, a), union)
        }
        (Some(Node::Branch(a)), Some(Node::Branch(b))) => {
            let mut parts: [_; BRANCH] = std::array::from_fn(|index| join(&a[index], &b[index]));
            let left_adds = parts.iter().any(|it| matches!(it, Joined::Left | Joined::New(_)));
            let right_adds = parts.iter().any(|it| matches!(it, Joined::Right | Joined::New(_)));
            let child = |index: usize| {
                std::mem::replace(&mut parts[index], Joined::Either).tree(&a[index], &b[index])
            };
            Joined::new(left_adds, right_adds, || Node::Branch(std::array::from_fn(child)))
        }
        _ => unreachable!("joined tries have one height"),
    }
}

impl VectorClock {
    pub fn count(&self, chain: u32) -> u32 {
        let mut node = self.root.as_deref().filter(|_| height_for(chain) <= self.height);
        for level in (0..=self.height).rev() {
            match node {
                Some(Node::Leaf(counts)) => return counts[chain as usize % LEAF],
                Some(Node::Branch(children)) => {
                    node = children[child_index(chain, level)].as_deref()
                }
                None => break,
            }
        }
        0
    }

    pub fn advance(&mut self, chain: u32, count: u32) {
        let mut counts = [0; LEAF];
        counts[chain as usize % LEAF] = count;
        let height = height_for(chain);
        let leaf = Some(Arc::new(Node::Leaf(counts)));
        let root =
            (1..=height).fold(leaf, |node, level| wrap_in_branch(node, child_index(chain, level)));
        self.join(&VectorClock { root, height });
    }

    pub fn join(&mut self, other: &VectorClock) {
        let address = |it: &VectorClock| it.root.as_ref().map(Arc::as_ptr);
        if other.root.is_some() && address(self) != address(other) {
            let height = self.height.max(other.height);
            let [left, right] = [&*self, other].map(|it| {
                (it.height..height).fold(it.root.clone(), |node, _| wrap_in_branch(node, 0))
            });
            *self = VectorClock { root: join(&left, &right).tree(&left, &right), height };
        }
    }
}
