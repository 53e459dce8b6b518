use std::{fmt, str::FromStr};

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::document::{is_invisible, suggestion};

const LONGEST: usize = 1024;
const MOST_SEGMENTS: usize = 64;
const VERBS: &[&str] = &[
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "OPTIONS",
    "TRACE",
    "CONNECT",
    "QUERY",
    "PURGE",
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "COPY",
    "MOVE",
    "LOCK",
    "UNLOCK",
    "REPORT",
    "SEARCH",
];

/// The requests that a rule is about, such as `GET /orders/{id}` or `/admin/{*rest}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    pub(crate) verb: Option<&'static str>,
    pub(crate) path: String,
    pub(crate) segments: Vec<Segment>,
}

/// In order from the most specific.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    /// With its percent-escapes decoded.
    Literal(String),
    One,
    Rest,
}

impl Template {
    /// The verb as a route's name has it. Made-up verbs share one name, so that they cannot make endless routes.
    #[inline]
    pub(crate) fn verb_name(verb: &Method) -> &'static str {
        VERBS.iter().find(|known| **known == verb.as_str()).unwrap_or(&"OTHER")
    }

    /// Some apps read a verb in any letter case, and most answer HEAD with their GET handler.
    #[inline]
    pub(crate) fn covers(own: Option<&str>, verb: &Method) -> bool {
        let is = |name: &str| verb.as_str().eq_ignore_ascii_case(name);
        own.is_none_or(|own| is(own) || (own == "GET" && is("HEAD")))
    }

    /// Of two templates that match one request, the more specific has the lesser key.
    pub(crate) fn specificity(&self) -> (Vec<u8>, u8) {
        let rank = |segment: &Segment| match segment {
            Segment::Literal(_) => 0,
            Segment::One => 1,
            Segment::Rest => 2,
        };
        (self.segments.iter().map(rank).collect(), self.verb.map_or(2, |verb| u8::from(verb == "GET")))
    }

    /// A template for all that lies under the literal start of the route in damaged JSON.
    pub(super) fn readable_part(text: &str) -> Option<String> {
        let after_field = &text[text.to_ascii_lowercase().find("\"route\"")? + "\"route\"".len()..];
        let value = after_field.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split('"').next()?;
        let path = match value.split_whitespace().collect::<Vec<_>>()[..] {
            [path] => path,
            [verb, path] if !verb.contains('/') => path,
            _ => return None,
        };
        let path = path.strip_prefix('/').filter(|path| !path.contains([',', '|']) && !path.contains(".."))?;
        let literal = path.split(|c: char| !c.is_alphanumeric() && !"/-_.~".contains(c)).next()?;
        let segments = literal.split('/').filter(|segment| !["", "."].contains(segment));
        Some(segments.chain(["{*rest}"]).map(|segment| format!("/{segment}")).collect())
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > LONGEST || text.matches('/').count() > MOST_SEGMENTS {
            return Err(format!("is longer than {LONGEST} bytes or {MOST_SEGMENTS} segments"));
        }
        read(text).map_err(|cause| format!("{text:?} {cause}"))
    }
}

fn read(text: &str) -> Result<Template, String> {
    let (verb, path) = match text.split_once(char::is_whitespace).filter(|_| !text.starts_with('/')) {
        Some((any, path)) if ["*", "ANY", "ALL"].contains(&&*any.to_uppercase()) => (None, path.trim()),
        Some((verbs, _)) if verbs.contains([',', '|', '/']) => {
            return Err("has several verbs; write one rule for each, or leave the verb out to mean all".into());
        }
        Some((verb, path)) => {
            let known = VERBS.iter().find(|known| known.eq_ignore_ascii_case(verb));
            let way_out = || suggestion(&verb.to_uppercase(), VERBS);
            (Some(*known.ok_or_else(|| format!("has the unknown verb {verb}; {}", way_out()))?), path.trim())
        }
        None => (None, text),
    };
    if !path.starts_with('/') && path.contains("://") {
        return Err("has a scheme and a host, and rules match the path alone; remove them".into());
    }
    let Some(rest) = path.strip_prefix('/') else {
        return Err(
            "has no path; write one that starts with /, such as \"GET /orders/{id}\", or leave it out for every route"
                .into(),
        );
    };
    if path.contains(['?', '#']) {
        return Err("has a query or a fragment, and rules match the path alone; remove it".into());
    }
    let parts: Vec<&str> = rest.split('/').collect();
    let segments = parts.iter().enumerate().map(|(index, part)| read_segment(part, index + 1 == parts.len()));
    Ok(Template { verb, path: path.to_owned(), segments: segments.collect::<Result<_, _>>()? })
}

fn read_segment(part: &str, last: bool) -> Result<Segment, String> {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    let decoded = percent_decode_str(part).decode_utf8().map_err(|_| format!("has `{part}`, which is not UTF-8"))?;
    match part.strip_prefix('{').and_then(|part| part.strip_suffix('}')) {
        Some(name) if is_name(name) => Ok(Segment::One),
        Some(name) if name.strip_prefix('*').is_some_and(is_name) && last => Ok(Segment::Rest),
        Some(name) if name.starts_with('*') && !last => {
            Err(format!("goes on after `{part}`, which takes the rest; use {{name}}"))
        }
        _ if part.contains(['{', '}']) => {
            Err(format!("has `{part}`; a parameter is a whole segment, written {{name}}"))
        }
        _ if part.starts_with([':', '<']) => {
            let name = part.trim_end_matches('>').rsplit([':', '<']).next().unwrap_or_default();
            Err(format!("has `{part}`, which would match only that text; write {{{name}}}"))
        }
        _ if part.contains('*') => {
            Err(format!("has `{part}`; write {{name}} for one segment, or {{*rest}} for all the rest"))
        }
        _ if is_pattern(part) => Err(format!(
            "has `{part}`, which would match only that text; write {{name}} for one segment or {{*rest}} for all the \
             rest. To mean the text itself, write {}",
            utf8_percent_encode(part, NON_ALPHANUMERIC)
        )),
        _ if part.contains(is_invisible) => Err("has an invisible character; type it again".into()),
        _ if part.is_empty() && !last => Err("has a doubled slash; remove one".into()),
        _ if decoded == "." || decoded == ".." => {
            Err(format!("has the segment `{part}`; write the path that it leads to"))
        }
        _ if part.contains(char::is_whitespace) => {
            Err("has a space in its path; write %20, or one rule for each route".into())
        }
        _ if decoded.contains(['/', '\\', ';']) || decoded.contains(char::is_control) => {
            Err(format!("has `{part}`, which apps read in different ways; write {{name}} in its place"))
        }
        _ => Ok(Segment::Literal(decoded.into_owned())),
    }
}

/// Whether a segment is another router's parameter, a regular expression or part of a list.
fn is_pattern(part: &str) -> bool {
    let is_escape = |after: &str| after.get(..2).is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()));
    part.starts_with(['$', '(', '^'])
        || part.ends_with(['$', ',', '>', '…'])
        || part.contains(['[', ']', '|'])
        || ["...", ".+", "\\d", "\\w"].iter().any(|wildcard| part.contains(wildcard))
        || !part.split('%').skip(1).all(is_escape)
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verb {
            Some(verb) => write!(f, "{verb} {}", self.path),
            None => f.write_str(&self.path),
        }
    }
}
