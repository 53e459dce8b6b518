//! Gives a request's route its name.

use std::sync::Arc;

use http::Method;

use super::folds::Folds;
use crate::{
    route_tree::{Match, RouteTree},
    rules::Template,
};

const LONGEST_METHOD: usize = 256;

/// What a request's route can be named from, from the best.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// The template by which the app's router chose a handler.
    Matched(&'a str),
    /// The path of a gRPC call, which is its method.
    Method(&'a str),
    /// Any other path.
    Path(&'a str),
}

/// Where a route's name came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The app or its operator, who give only so many.
    Template,
    Method,
    Path,
}

#[derive(Clone, Default)]
pub(super) struct Naming {
    pub(super) declared: Arc<Declared>,
    pub(super) folds: Folds,
}

pub(super) struct Declared {
    /// From the most specific.
    pub(super) templates: Vec<Template>,
    tree: RouteTree,
}

impl Naming {
    #[inline]
    pub(super) fn write(&self, verb: &Method, target: Target<'_>, out: &mut String) -> Origin {
        out.push_str(Template::verb_name(verb));
        out.push(' ');
        let (name, origin) = match target {
            Target::Matched(template) => (template, Origin::Template),
            Target::Method(path) if is_method(path) => (path, Origin::Method),
            Target::Method(path) | Target::Path(path) => match self.declared.find(verb, path) {
                Some(template) => (template, Origin::Template),
                None => {
                    self.folds.write(path, out);
                    return Origin::Path;
                }
            },
        };
        out.push_str(name);
        origin
    }
}

impl Declared {
    pub(super) fn new(mut templates: Vec<Template>) -> Self {
        templates.sort_by_cached_key(|template| (template.specificity(), template.to_string()));
        templates.dedup();
        Self { tree: RouteTree::new(Match::Exact, templates.iter().zip(0..)), templates }
    }

    #[inline]
    fn find(&self, verb: &Method, path: &str) -> Option<&str> {
        let mut best = u32::MAX;
        self.tree.search(verb, path.as_bytes(), &mut |place| best = best.min(place));
        self.templates.get(best as usize).map(|template| template.path.as_str())
    }
}

impl Default for Declared {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

/// Any caller can say that it speaks gRPC, so only a path of the form `/package.Service/Method` is taken as one.
fn is_method(path: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_')
    };
    let words = path.strip_prefix('/').and_then(|path| path.split_once('/'));
    path.len() <= LONGEST_METHOD && words.is_some_and(|(service, method)| is_word(service) && is_word(method))
}
