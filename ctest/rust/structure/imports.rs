//! Imports run one way.

use crate::source::{self, Modules, Token, starts_with};
use std::collections::{BTreeMap, BTreeSet};

type Path = Vec<String>;

/// For each module, the siblings that it or its children name.
type Uses = BTreeMap<Path, BTreeSet<Path>>;

/// Each path that starts at `tokens`, with `a::{b, c}` taken apart.
fn paths_at(tokens: &[Token]) -> Vec<Path> {
    let Some(first) = tokens.first() else { return Vec::new() };
    if let Some(list) = first.inside('{') {
        return list.split(|token| token.text() == ",").flat_map(paths_at).collect();
    }
    let rests =
        if starts_with(&tokens[1..], &[":", ":"]) { paths_at(&tokens[3..]) } else { vec![Path::new()] };
    rests.into_iter().map(|rest| [vec![first.text().to_owned()], rest].concat()).collect()
}

/// What `tokens` name through `crate` or `super`, as paths from the crate's root.
fn named(module: &[String], tokens: &[Token], found: &mut Vec<Path>) {
    for (at, token) in tokens.iter().enumerate() {
        let before = |distance| at.checked_sub(distance).map_or("", |place| tokens[place].text());
        if let Token::Group(_, inner) = token {
            let inline_module = (before(2) == "mod").then(|| before(1).to_owned());
            named(&[module, inline_module.as_slice()].concat(), inner, found);
        } else if matches!(token.text(), "crate" | "$crate" | "super") && (before(1), before(2)) != (":", ":")
        {
            found.extend(paths_at(&tokens[at..]).into_iter().filter(|path| path.len() > 1).map(|path| {
                path.into_iter().fold(module.to_vec(), |mut place, part| {
                    match part.as_str() {
                        "crate" | "$crate" => place.clear(),
                        "super" => drop(place.pop()),
                        _ => place.push(part),
                    }
                    place
                })
            }));
        }
    }
}

/// The module that holds what `path` names, even if its parent has passed that on with `use`.
fn home(modules: &Modules, path: &[String]) -> Path {
    let length = (0..=path.len()).rfind(|&length| modules.contains_key(&path[..length])).unwrap();
    let (module, tokens) = (&path[..length], &modules[&path[..length]]);
    let imports =
        (0..tokens.len()).filter(|&at| tokens[at].text() == "use").flat_map(|at| paths_at(&tokens[at + 1..]));
    let mut children = imports
        .filter(|import| import.last() == path.get(length))
        .map(|import| [module, &import[..1]].concat());
    children.find(|child| modules.contains_key(child)).unwrap_or(module.to_vec())
}

fn uses(modules: &Modules) -> Uses {
    let mut uses = Uses::new();
    for (module, tokens) in modules {
        let mut paths = Vec::new();
        named(module, tokens, &mut paths);
        for used in paths.iter().map(|path| home(modules, path)) {
            if let Some(fork) = module.iter().zip(&used).position(|(own, other)| own != other) {
                uses.entry(module[..=fork].to_vec()).or_default().insert(used[..=fork].to_vec());
            }
        }
    }
    uses
}

/// Each use that is part of a cycle.
fn cycles(uses: &Uses) -> Vec<String> {
    let leads_to = |start: &Path, goal: &Path| {
        let (mut waiting, mut seen) = (vec![start], BTreeSet::new());
        while let Some(next) = waiting.pop() {
            waiting.extend(uses.get(next).into_iter().flatten().filter(|&used| seen.insert(used)));
        }
        seen.contains(goal)
    };
    offences(uses, |user, used| leads_to(used, user))
}

/// Each use of a top-level module that does not come earlier in `order`.
fn against_the_order(uses: &Uses, order: &[&str]) -> Vec<String> {
    let place = |path: &Path| order.iter().position(|name| *name == path[0]);
    offences(uses, |user, used| place(used) > place(user))
}

fn offences(uses: &Uses, offends: impl Fn(&Path, &Path) -> bool) -> Vec<String> {
    let pairs = uses.iter().flat_map(|(user, all)| all.iter().map(move |used| (user, used)));
    let describe = |(user, used): (&Path, &Path)| format!("{} uses {}", user.join("::"), used.join("::"));
    pairs.filter(|(user, used)| offends(user, used)).map(describe).collect()
}

#[test]
fn top_level_modules_use_only_those_above_them_in_the_manual() {
    let manual = include_str!("../../../docs/architecture.md");
    let table = manual.split("| Module | Job |").nth(1).unwrap().split("\n\n").next().unwrap();
    let cells = table.lines().filter_map(|row| row.split('|').nth(1));
    let order: Vec<&str> = cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .filter(|name| *name != "bin/clpmu")
        .collect();
    let modules = source::modules("src/lib.rs");
    assert_eq!(Vec::from_iter(source::declared_modules(&modules[&Path::new()])), order);
    assert_eq!(against_the_order(&uses(&modules), &order), [""; 0]);
}

#[test]
fn siblings_form_no_cycle() {
    for root in ["src/lib.rs", "src/bin/clpmu/main.rs"] {
        let uses = uses(&source::modules(root));
        assert!(uses.len() > 5);
        assert_eq!(cycles(&uses), [""; 0]);
    }
}

#[test]
fn each_way_of_naming_a_module_is_seen() {
    let uses_with = |text| {
        let files = [
            ("", "mod low; mod high;"),
            ("low", "mod a; mod b; pub use b::{Other, Thing};"),
            ("low/a", text),
            ("low/b", "use super::a::Item;"),
            ("high", "use crate::low::Thing;"),
        ];
        let path = |name: &str| name.split_terminator('/').map(str::to_owned).collect();
        uses(&files.into_iter().map(|(name, text)| (path(name), source::tokens(text))).collect())
    };
    for upward in [
        "use crate::high::Item;",
        "use crate::{low, high::{self, Item}};",
        "fn f(x: super::super::high::Item) {}",
        "macro_rules! m { () => { $crate::high::f() } }",
        "#[cfg(test)] mod tests {} use crate::high;",
    ] {
        assert_eq!(against_the_order(&uses_with(upward), &["low", "high"]), ["low uses high"], "{upward}");
    }
    for around in ["use super::b;", "use super::Thing;", "mod inner { use super::super::b::*; }"] {
        assert_eq!(cycles(&uses_with(around)), ["low::a uses low::b", "low::b uses low::a"], "{around}");
    }
    for harmless in
        ["#[cfg(test)] mod tests { use crate::high; }", "/// [`crate::high`]\npub(super) fn f() {}"]
    {
        assert_eq!(cycles(&uses_with(harmless)), [""; 0], "{harmless}");
    }
}
