//! What each build was made with, so that variants can be shown by the settings in which they differ.

use super::build_names::BuildNames;
use super::text;
use crate::model::event::{Build, Variant};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The settings of later builds are not kept, and those are shown by their names.
const MAX_BUILDS: usize = 1 << 14;
/// Likewise once the builds have this many settings in all.
const MAX_SETTINGS: usize = 1 << 21;
/// A longer definition is code, and no parameter.
const LONGEST_SETTING: usize = 120;
/// In a label, a longer setting loses its middle.
const LONGEST_WORD: usize = 48;

/// A build's options and the definitions in its source, each as one word: `WIDTH=8`, `FAST`, `-cl-mad-enable`.
/// Of several definitions of one name, only the first is there.
pub fn settings(build: &Build) -> Vec<String> {
    let mut defined = HashSet::new();
    let lines = build.source.trim_start_matches('\u{feff}').lines();
    let all = option_settings(&build.options).into_iter().chain(lines.filter_map(definition));
    Vec::from_iter(
        all.filter(|setting| setting.starts_with('-') || defined.insert(name_of(setting).to_owned())),
    )
}

fn option_settings(options: &str) -> Vec<String> {
    let mut in_quotes = false;
    let ends_word = |sign: char| {
        in_quotes ^= sign == '"';
        sign.is_whitespace() && !in_quotes
    };
    let mut words = options.split(ends_word).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        settings.push(match word {
            "-D" => words.next().unwrap_or(word).to_owned(),
            "-I" | "-U" => format!("{word}{}", words.next().unwrap_or_default()),
            _ => word.strip_prefix("-D").unwrap_or(word).to_owned(),
        });
    }
    settings
}

/// The setting in a line such as `#define WIDTH 8 // comment`. A macro with parameters is none.
fn definition(line: &str) -> Option<String> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
    let code = rest.split("//").next()?.split("/*").next()?.strip_prefix([' ', '\t'])?.trim();
    let (name, value) = code.split_once([' ', '\t']).unwrap_or((code, ""));
    let is_parameter = !name.is_empty() && !name.contains('(') && !code.ends_with('\\');
    (is_parameter && code.len() <= LONGEST_SETTING)
        .then(|| if value.is_empty() { name.to_owned() } else { format!("{name}={}", value.trim()) })
}

fn name_of(setting: &str) -> &str {
    setting.split('=').next().unwrap_or(setting)
}

/// The settings of the builds of a run.
#[derive(Default)]
pub struct Builds {
    settings: HashMap<u64, Arc<[Arc<str>]>>,
    /// A tuner's builds share nearly all their settings, so each is stored once.
    words: HashSet<Arc<str>>,
    kept: usize,
}

impl Builds {
    /// Notes the settings of one build.
    pub fn add(&mut self, build: &Build) {
        let hashes = build.targets.iter().map(|target| target.hash);
        let new = Vec::from_iter(hashes.filter(|hash| *hash != 0 && !self.settings.contains_key(hash)));
        // A binary has the hash of the source that it came from, whose build tells more.
        let is_bare = build.source.is_empty() && build.options.is_empty();
        if new.is_empty() || is_bare || self.settings.len() >= MAX_BUILDS || self.kept >= MAX_SETTINGS {
            return;
        }
        let settings = Arc::<[_]>::from_iter(settings(build).iter().map(|word| self.shared(word)));
        self.kept += settings.len();
        self.settings.extend(new.into_iter().map(|hash| (hash, Arc::clone(&settings))));
    }

    fn shared(&mut self, word: &str) -> Arc<str> {
        let shared = self.words.get(word).cloned().unwrap_or_else(|| word.into());
        self.words.insert(Arc::clone(&shared));
        shared
    }

    /// The [`settings`] of a build, if they are known.
    pub fn settings(&self, build: u64) -> Option<&[Arc<str>]> {
        self.settings.get(&build).map(|settings| &**settings)
    }

    /// Labels for the variants of one kernel.
    pub fn labels(&self, variants: impl IntoIterator<Item = Variant>, names: &BuildNames) -> Labels {
        let variants = Vec::from_iter(variants);
        let builds: HashSet<u64> = variants.iter().map(|variant| variant.build).collect();
        let known = Vec::from_iter(builds.iter().filter_map(|&build| self.settings(build)));
        let mut holders = HashMap::<&str, usize>::new();
        for settings in &known {
            let distinct: HashSet<&str> = settings.iter().map(|setting| &**setting).collect();
            distinct.into_iter().for_each(|setting| *holders.entry(setting).or_default() += 1);
        }
        let differing = |build| {
            let settings = self.settings(build)?.iter().map(|setting| &**setting);
            Some(Vec::from_iter(settings.filter(|setting| holders[setting] < known.len())).join(" "))
        };
        let options = Vec::from_iter(builds.iter().map(|&build| (build, differing(build))));
        let mut uses = HashMap::<&str, usize>::new();
        options.iter().flat_map(|(_, words)| words).for_each(|words| *uses.entry(words).or_default() += 1);
        let label = |&(build, ref words): &(u64, Option<String>)| {
            // Builds with the same settings differ in their code, and only their names tell them apart.
            let is_clear = words.as_deref().is_some_and(|words| uses[words] == 1 && known.len() > 1);
            let name = (!is_clear && builds.len() > 1 && build != 0).then(|| names.name(build));
            (build, (words.clone().unwrap_or_default(), name))
        };
        let sizes = |variant: &Variant| (variant.global, variant.local);
        let sizes_differ = variants.iter().any(|variant| sizes(variant) != sizes(&variants[0]));
        Labels { builds: options.iter().map(label).collect(), shows_sizes: sizes_differ || builds.len() == 1 }
    }
}

/// What tells the variants of one kernel apart.
pub struct Labels {
    /// Each build's own settings, and its name if those are not enough.
    builds: HashMap<u64, (String, Option<String>)>,
    shows_sizes: bool,
}

impl Labels {
    /// The settings of `build` that not all of the kernel's builds have, such as `WIDTH=8 UNROLL`.
    pub fn options(&self, build: u64) -> &str {
        self.builds.get(&build).map_or("", |(options, _)| options)
    }

    /// Such as `WIDTH=8, size 4096/64`. `None` stands for the variants that a bounded summary added together.
    pub fn of(&self, variant: Option<Variant>) -> String {
        let Some(variant) = variant else { return "later builds and sizes, together".to_owned() };
        let name = self.builds.get(&variant.build).and_then(|(_, name)| name.as_ref());
        let options = self.options(variant.build);
        let shortened =
            || Vec::from_iter(options.split(' ').map(|word| text::fitted(word, LONGEST_WORD))).join(" ");
        let mut parts = Vec::from_iter((!options.is_empty()).then(shortened));
        parts.extend(name.map(|name| format!("build {name}")));
        if parts.is_empty() && self.builds.len() > 1 {
            parts.push(if variant.build == 0 { "unknown build" } else { "no extra options" }.to_owned());
        }
        if self.shows_sizes && variant.global != [0; 3] {
            let local = if variant.local == [0; 3] { "" } else { "/" };
            parts.push(format!(
                "size {}{local}{}",
                text::work_size(variant.global),
                text::work_size(variant.local)
            ));
        }
        parts.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::Span;
    use crate::model::event::BuildTarget;
    use crate::record::tests::kernel;

    fn build(hash: u64, options: &str, source: &str) -> Build {
        Build {
            call: "clBuildProgram".into(),
            thread: 1,
            span: Span::between(0, 1),
            range: "".into(),
            succeeded: true,
            options: options.to_owned(),
            source: source.into(),
            targets: vec![BuildTarget { device: Arc::clone(&kernel("k", 1).device), hash }],
        }
    }

    fn labels(made: &[(&str, &str)]) -> Vec<String> {
        let (mut builds, mut names) = (Builds::default(), BuildNames::default());
        let variant = |index| Variant { build: (index as u64 + 1) << 32, global: [64, 0, 0], local: [0; 3] };
        for (index, (options, source)) in made.iter().enumerate() {
            builds.add(&build(variant(index).build, options, source));
            names.add(variant(index).build);
        }
        let labels = builds.labels((0..made.len()).map(variant), &names);
        (0..made.len()).map(|index| labels.of(Some(variant(index)))).collect()
    }

    #[test]
    fn settings_come_from_the_options_and_then_from_the_first_definition_of_each_name() {
        let source = "#define A 9\n  # define\tB  2 // two\n#ifndef B\n#define B 8\n#define f(x) x\n#define C\n#defined D";
        let found = settings(&build(1, "-D A=1  -DT=\"unsigned int\" -I lib -cl-mad-enable", source));
        assert_eq!(found, ["A=1", "T=\"unsigned int\"", "-Ilib", "-cl-mad-enable", "B=2", "C"]);
    }

    #[test]
    fn a_label_has_only_what_differs() {
        assert_eq!(labels(&[("-DT=int -DN=1", "k"), ("-DT=int -DN=2 -DFAST", "k")]), ["N=1", "N=2 FAST"]);
        assert_eq!(labels(&[("", "k"), ("-O0", "k")]), ["no extra options", "-O0"]);
        assert_eq!(labels(&[("-DN=1", "k")]), ["size 64"]);
    }

    #[test]
    fn builds_that_differ_in_their_code_alone_or_are_unknown_go_by_name() {
        assert_eq!(
            labels(&[("-DN=1", "a"), ("-DN=1", "b"), ("-DN=2", "a")])[1..],
            ["N=1, build b00000002", "N=2"]
        );
        assert_eq!(labels(&[("", ""), ("-DN=1", "a")]), ["build b00000001", "build b00000002"]);
    }
}
