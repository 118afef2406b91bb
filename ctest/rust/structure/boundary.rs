//! Whatever C calls in `api` runs inside the panic boundary.

use crate::source::{self, Token, starts_with};
use std::collections::BTreeSet;

/// By module, the functions that run their arguments inside the boundary, or do all their own work there.
/// Each is held to the same rule as an export.
const GUARDS: [(&str, &str); 5] = [
    ("extension_commands", "handle"),
    ("guard", "remember"),
    ("boundary", "export export_inline export_readiness fail"),
    ("failure", "status creation run"),
    // `$name` is the body that `entry_points!` gives each of its functions.
    ("hook", "intercept loader drivers_own $name"),
];

/// What may be called outside, since it cannot panic.
const HARMLESS: [&str; 4] = [
    // Plain work on options, results, cells, pointers and numbers.
    "addr and_then as_ptr cast err filter flatten from_millis from_raw_parts from_secs get into is_none is_null is_ok \
     is_some kind len map map_err null_mut ok or or_else replace set then unwrap_or unwrap_or_default \
     unwrap_or_else",
    // Done by the compiler.
    "concat! env! stringify! thread_local!",
    // The runtime's own function, which must get the program's call whatever happens to us.
    "acquire create destroy forward get_info next write",
    // Ours, which only copy a few words.
    "Answer::new Cell::new below_layer is_inside known_loader layer_follows originals running table write_optional",
];

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Each function's name, whether C can call it, and its body.
fn functions<'a>(tokens: &'a [Token], found: &mut Vec<(&'a str, bool, &'a [Token])>) {
    for (at, token) in tokens.iter().enumerate() {
        if let Token::Group(_, inner) = token {
            functions(inner, found);
        } else if token.text() == "fn" && tokens[at + 1].inside('(').is_none() {
            let name = tokens[at..].iter().skip(1).find(|token| token.is_name()).unwrap().text();
            let mut signature = tokens[at..].iter().take_while(|token| token.text() != ";");
            let is_for_c = at >= 2 && starts_with(&tokens[at - 2..], &["extern", "\"C\""]);
            found.extend(signature.find_map(|token| token.inside('{')).map(|body| (name, is_for_c, body)));
        }
    }
}

/// What a body does outside the boundary, and whether it enters it.
#[derive(Default)]
struct Outside {
    calls: BTreeSet<String>,
    is_guarded: bool,
}

impl Outside {
    fn of(body: &[Token], is_guard: &dyn Fn(&str) -> bool) -> Self {
        let mut outside = Self::default();
        outside.walk(body, is_guard);
        outside
    }

    fn walk(&mut self, tokens: &[Token], is_guard: &dyn Fn(&str) -> bool) {
        const KEYWORDS: [&str; 7] = ["let", "if", "match", "return", "in", "mut", "else"];
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = |distance| at.checked_sub(distance).map_or("", |place: usize| tokens[place].text());
            let follows_name = at > 0 && tokens[at - 1].is_name() && !KEYWORDS.contains(&before(1));
            let follows_value = follows_name || (at > 0 && tokens[at - 1].inside('(').is_some());
            let is_of_type = before(2) == ":" && before(1) == "new";
            let callee = if is_of_type { format!("{}::new", before(4)) } else { before(1).to_owned() };
            match token {
                // A named closure runs only where it is called, and a call of it is judged like any other.
                Token::Word(sign) if sign == "|" && before(3) == "let" && before(1) == "=" => {
                    at += tokens[at..].iter().position(|token| token.text() == ";").unwrap();
                }
                Token::Group('(', arguments) if follows_name && before(2) != "." && is_guard(&callee) => {
                    self.is_guarded = true;
                    // Arguments are worked out before the call. Only a closure's body waits.
                    let closure = arguments.iter().position(|token| token.text() == "|");
                    self.walk(&arguments[..closure.unwrap_or(arguments.len())], is_guard);
                }
                Token::Group('(', _) if before(1) == "AssertUnwindSafe" => {}
                // An inner function is judged on its own.
                Token::Word(word) if word == "fn" => {
                    at += tokens[at..].iter().position(|token| token.inside('{').is_some()).unwrap_or(0);
                }
                Token::Group(_, _)
                    if before(1) == "!"
                        && at > 1
                        && tokens[at - 2].is_name()
                        && !KEYWORDS.contains(&before(2)) =>
                {
                    self.calls.insert(format!("{}!", before(2)));
                }
                Token::Group(bracket, inner) => {
                    let is_variant = before(1).starts_with(char::is_uppercase);
                    match bracket {
                        '(' if follows_name && !is_variant => drop(self.calls.insert(callee)),
                        '[' if follows_value => drop(self.calls.insert("[]".to_owned())),
                        _ => {}
                    }
                    self.walk(inner, is_guard);
                }
                Token::Word(_) => {}
            }
            at += 1;
        }
    }
}

/// The functions that C can call, and what is wrong with them or with a guard.
fn review<'a>(modules: impl Iterator<Item = (&'a str, &'a [Token])>) -> (BTreeSet<&'a str>, Vec<String>) {
    let mut all = Vec::new();
    for (module, tokens) in modules {
        let mut own = Vec::new();
        functions(tokens, &mut own);
        let is_guard = |name| GUARDS.iter().any(|&(home, names)| home == module && is_among(names, name));
        all.extend(own.into_iter().filter(|&(name, is_for_c, _)| is_for_c || is_guard(name)));
    }
    let reviewed: BTreeSet<&str> = all.iter().map(|function| function.0).collect();
    let is_exported = |name: &str| name.starts_with("cl") && reviewed.contains(name);
    let is_guard = |name: &str| {
        is_among("boundary catch_unwind", name)
            || GUARDS.iter().any(|guards| is_among(guards.1, name))
            || is_exported(name)
    };
    let mut faults = Vec::new();
    for (name, _, body) in all {
        let outside = Outside::of(body, &is_guard);
        faults.extend((!outside.is_guarded).then(|| format!("{name} never enters the boundary")));
        let risks = outside.calls.iter().filter(|call| !HARMLESS.iter().any(|names| is_among(names, call)));
        faults.extend(risks.map(|call| format!("{name} calls {call} outside the boundary")));
    }
    (reviewed, faults)
}

#[test]
fn every_export_runs_inside_the_boundary() {
    let modules = source::modules("src/lib.rs");
    let api = modules.iter().filter(|(path, _)| {
        path.first().is_some_and(|top| top == "api" || top == "frontend") || *path == &["sys", "guard"]
    });
    let (reviewed, faults) = review(api.map(|(path, tokens)| (path[path.len() - 1].as_str(), &tokens[..])));
    assert!(
        faults.is_empty(),
        "move the call inside; or, if it cannot panic, add it to HARMLESS: {faults:#?}"
    );
    let declared =
        include_str!("../../abi/baseline.txt").lines().filter_map(|line| line.strip_prefix("function "));
    for name in declared.filter_map(|line| line.split(' ').next()).chain(["clInitLayer", "OnLoad"]) {
        assert!(reviewed.contains(name), "{name} was not found in src/api");
    }
}

#[test]
fn each_way_round_the_boundary_is_seen() {
    let faults = |body: &str| {
        review([("exports", &source::tokens(&format!("extern \"C\" fn f() {{ {body} }}"))[..])].into_iter()).1
    };
    assert_eq!(faults("let work = || list[9].unwrap(); unsafe { export(|| work()) }"), [""; 0]);
    assert_eq!(faults("VERSION"), ["f never enters the boundary"]);
    for (body, call) in [
        ("let group = find(handle); export(|| group.end())", "find"),
        ("guard::boundary(|| 1).unwrap()", "unwrap"),
        ("if x { log::warn!(\"a\"); } export(work)", "warn!"),
        ("let first = list[0]; export(work)", "[]"),
        ("let work = || 1; work(); export(work)", "work"),
        ("export(prepare(1))", "prepare"),
        ("let group = Group::new(); export(work)", "Group::new"),
        ("sampler.run(); export(work)", "run"),
    ] {
        assert_eq!(faults(body), [format!("f calls {call} outside the boundary")]);
    }
}
