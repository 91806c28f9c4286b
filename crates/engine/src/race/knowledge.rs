//! What a work-item has acquired: for each chain of releases, how many of them.
//!
//! A persistent trie, so that copying it is free and joining two relatives costs only their
//! difference. A vector clock would make a look-back scan quadratic in its groups.

use std::sync::Arc;

const BITS: u32 = 3;
const WIDTH: usize = 1 << BITS;

#[derive(Clone, Default)]
pub(super) struct Knowledge {
    root: Option<Arc<Node>>,
    /// Levels above the leaves.
    height: u32,
}

enum Node {
    Leaf([u32; WIDTH]),
    Branch([Option<Arc<Node>>; WIDTH]),
}

fn digit(chain: u32, level: u32) -> usize {
    (chain >> (level * BITS)) as usize % WIDTH
}

fn height_for(chain: u32) -> u32 {
    chain.checked_ilog2().unwrap_or(0) / BITS
}

fn above(child: Option<Arc<Node>>, index: usize) -> Option<Arc<Node>> {
    let mut children: [_; WIDTH] = Default::default();
    children[index] = Some(child?);
    Some(Arc::new(Node::Branch(children)))
}

fn same(a: &Option<Arc<Node>>, b: &Option<Arc<Node>>) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}

/// Gives back one of the two wherever it can, which keeps relatives sharing their nodes.
fn join(left: &Option<Arc<Node>>, right: &Option<Arc<Node>>) -> Option<Arc<Node>> {
    let (Some(a), Some(b)) = (left, right) else { return left.clone().or(right.clone()) };
    let (is_left, is_right, node) = match (&**a, &**b) {
        _ if Arc::ptr_eq(a, b) => return left.clone(),
        (Node::Leaf(a), Node::Leaf(b)) => {
            let counts = std::array::from_fn(|index| a[index].max(b[index]));
            (counts == *a, counts == *b, Node::Leaf(counts))
        }
        (Node::Branch(a), Node::Branch(b)) => {
            let children: [_; WIDTH] = std::array::from_fn(|index| join(&a[index], &b[index]));
            let equals = |other: &[_; WIDTH]| children.iter().zip(other).all(|(a, b)| same(a, b));
            (equals(a), equals(b), Node::Branch(children))
        }
        _ => unreachable!("joined tries have one height"),
    };
    Some(if is_right {
        b.clone()
    } else if is_left {
        a.clone()
    } else {
        Arc::new(node)
    })
}

impl Knowledge {
    pub fn count(&self, chain: u32) -> u32 {
        let mut node = self.root.as_ref().filter(|_| height_for(chain) <= self.height);
        for level in (0..=self.height).rev() {
            match node.map(|node| &**node) {
                Some(Node::Leaf(counts)) => return counts[digit(chain, 0)],
                Some(Node::Branch(children)) => node = children[digit(chain, level)].as_ref(),
                None => break,
            }
        }
        0
    }

    pub fn learn(&mut self, chain: u32, count: u32) {
        let mut counts = [0; WIDTH];
        counts[digit(chain, 0)] = count;
        let height = height_for(chain);
        let leaf = Some(Arc::new(Node::Leaf(counts)));
        let root = (1..=height).fold(leaf, |node, level| above(node, digit(chain, level)));
        self.absorb(&Knowledge { root, height });
    }

    pub fn absorb(&mut self, other: &Knowledge) {
        if other.root.is_some() && !same(&self.root, &other.root) {
            let height = self.height.max(other.height);
            let raised = |it: &Knowledge| {
                (it.height..height).fold(it.root.clone(), |node, _| above(node, 0))
            };
            *self = Knowledge { root: join(&raised(self), &raised(other)), height };
        }
    }
}
