//! Learns which path segments are ids, from how many values they take.

use foldhash::HashMap;

use crate::segment::Scan;

const ID: &str = "{id}";
/// A segment with more values than this is an id.
const MOST_VALUES: usize = 100;
/// When the tree is full, so is its widest segment, if it has this many.
const MANY_VALUES: usize = 20;
const MOST_NODES: usize = 4000;
const DEEPEST: usize = 16;
/// A first segment that has been seen this often stays a name when its neighbours become ids, unless many have.
pub(super) const REGULAR: u32 = 8;

/// The paths that the app has served, segment by segment.
#[derive(Clone, Default)]
pub(super) struct Folds {
    root: Node,
    nodes: usize,
}

#[derive(Clone, Default)]
struct Node {
    children: HashMap<Box<str>, Node>,
    /// Whether any segment that is not among the children is an id.
    folded: bool,
    visits: u32,
}

/// What [`Folds::learn`] made of a path.
#[derive(PartialEq, Eq)]
pub(super) enum Lesson {
    Kept,
    /// A segment has proved to be an id, so routes have new names.
    Folded,
    NoRoom,
}

impl Folds {
    /// Writes `path` with `{id}` for each id.
    #[inline]
    pub(super) fn write(&self, path: &str, out: &mut String) {
        let Some(mut rest) = path.strip_prefix('/') else { return out.push('*') };
        let mut node = (self.nodes > 0).then_some(&self.root);
        for _ in 0..DEEPEST {
            let scan = Scan::of(rest.as_bytes());
            let (segment, mut is_id) = (&rest[..scan.text.len()], scan.is_id());
            if let Some(parent) = node {
                is_id |= parent.folded && !segment.is_empty() && !parent.children.contains_key(segment);
                node = parent.children.get(if is_id { ID } else { segment });
            }
            out.push('/');
            if is_id {
                out.push_str(ID)
            } else {
                out.push_str(segment)
            }
            match rest.get(segment.len() + 1..) {
                Some(after) => rest = after,
                None => return,
            }
        }
        out.push_str("/{*rest}");
    }

    /// Takes in a path that [`write`](Self::write) wrote.
    pub(super) fn learn(&mut self, path: &str) -> Lesson {
        let (mut node, mut crowded) = (&mut self.root, false);
        for segment in path.split('/').skip(1) {
            if !node.children.contains_key(segment) {
                if self.nodes >= MOST_NODES {
                    return if self.fold_widest() { Lesson::Folded } else { Lesson::NoRoom };
                }
                self.nodes += 1;
                crowded |= node.children.len() >= MOST_VALUES;
            }
            node = node.children.entry(segment.into()).or_default();
            node.visits = node.visits.saturating_add(1);
        }
        if crowded && self.fold_widest() { Lesson::Folded } else { Lesson::Kept }
    }

    /// A copy with only the branches that lead to a fold, so that most paths leave it at once.
    pub(super) fn pruned(&self) -> Self {
        self.root.pruned().map_or_else(Self::default, |root| Self { nodes: root.size(), root })
    }

    /// Calls `visit` with each segment that it has.
    pub(super) fn words(&self, visit: &mut impl FnMut(&str)) {
        let mut nodes = vec![&self.root];
        while let Some(node) = nodes.pop() {
            node.children.keys().for_each(|word| visit(word));
            nodes.extend(node.children.values());
        }
    }

    fn fold_widest(&mut self) -> bool {
        let width = self.root.widest();
        if width < MANY_VALUES {
            return false;
        }
        // Scanners try first segments, and some apps answer 200 to anything. Their real routes must not all be one.
        let is_regular = |child: &Node| child.visits >= REGULAR;
        let spare = self.root.children.values().filter(|child| is_regular(child)).count() <= MOST_VALUES / 2;
        self.root.fold(width, &|child| spare && is_regular(child));
        self.nodes = self.root.size();
        true
    }
}

impl Node {
    fn widest(&self) -> usize {
        self.children.values().map(Self::widest).fold(if self.folded { 0 } else { self.children.len() }, usize::max)
    }

    fn size(&self) -> usize {
        self.children.values().map(|child| 1 + child.size()).sum()
    }

    /// Folds each segment that has `width` values or more.
    fn fold(&mut self, width: usize, spared: &dyn Fn(&Self) -> bool) {
        if self.children.len() >= width && !self.folded {
            self.folded = true;
            let mut id = Self::default();
            self.children
                .extract_if(|name, child| &**name == ID || !(name.is_empty() || spared(child)))
                .for_each(|(_, child)| id.merge(child));
            self.children.insert(ID.into(), id);
        }
        self.children.values_mut().for_each(|child| child.fold(width, &|_| false));
    }

    fn merge(&mut self, other: Self) {
        self.folded |= other.folded;
        self.visits = self.visits.saturating_add(other.visits);
        for (name, child) in other.children {
            self.children.entry(name).or_default().merge(child);
        }
    }

    fn pruned(&self) -> Option<Self> {
        let kept = |child: &Self| child.pruned().or(self.folded.then(Self::default));
        let children: HashMap<_, _> =
            self.children.iter().filter_map(|(name, child)| Some((name.clone(), kept(child)?))).collect();
        (!children.is_empty()).then_some(Self { children, folded: self.folded, visits: 0 })
    }
}
