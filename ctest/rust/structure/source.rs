//! The source as tokens. Unlike a syntax tree, they show what macros hold too.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeMap;
use std::path::Path;

/// Each module's tokens, by its path from the crate's root.
pub type Modules = BTreeMap<Vec<String>, Vec<Token>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A name, a macro's variable, a keyword, a literal or one sign.
    Word(String),
    /// What stands between brackets, with the opening one.
    Group(char, Vec<Token>),
}

impl Token {
    /// The word, or nothing for a group.
    pub fn text(&self) -> &str {
        if let Self::Word(word) = self { word } else { "" }
    }

    pub fn is_name(&self) -> bool {
        self.text().trim_start_matches('$').starts_with(|first: char| first.is_alphabetic() || first == '_')
    }

    /// What it holds, if it opens with `bracket`.
    pub fn inside(&self, bracket: char) -> Option<&[Self]> {
        match self {
            Self::Group(own, tokens) if *own == bracket => Some(tokens),
            _ => None,
        }
    }
}

pub fn starts_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.iter().take(words.len()).map(Token::text).eq(words.iter().copied())
}

/// The tokens of `text`, without its attributes and its items for tests.
pub fn tokens(text: &str) -> Vec<Token> {
    convert(text.parse().unwrap())
}

fn convert(stream: TokenStream) -> Vec<Token> {
    let (mut kept, mut in_test_item) = (Vec::<Token>::new(), false);
    for tree in stream {
        let token = match tree {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                Token::Group('{', convert(group.stream()))
            }
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
                Token::Group('[', convert(group.stream()))
            }
            TokenTree::Group(group) => Token::Group('(', convert(group.stream())),
            other => Token::Word(other.to_string()),
        };
        if in_test_item {
            in_test_item = token.text() != ";" && token.inside('{').is_none();
        } else if let Some(attribute) =
            token.inside('[').filter(|_| kept.last().is_some_and(|last| last.text() == "#"))
        {
            kept.pop();
            let condition = attribute.get(1).and_then(|group| group.inside('('));
            in_test_item = starts_with(
                condition.filter(|_| starts_with(attribute, &["cfg"])).unwrap_or(attribute),
                &["test"],
            );
        } else if let Some(Token::Word(dollar)) =
            kept.last_mut().filter(|last| last.text() == "$" && token.is_name())
        {
            dollar.push_str(token.text());
        } else {
            kept.push(token);
        }
    }
    kept
}

/// The modules of the crate whose root is `file`.
pub fn modules(file: &str) -> Modules {
    fn load(file: &Path, path: Vec<String>, found: &mut Modules) {
        let tokens = tokens(&std::fs::read_to_string(file).unwrap());
        let is_folders_own = path.is_empty() || file.ends_with("mod.rs");
        let folder = if is_folders_own { file.with_file_name("") } else { file.with_extension("") };
        for name in declared_modules(&tokens) {
            let files = [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")];
            load(
                files.iter().find(|file| file.exists()).unwrap(),
                [&path[..], &[name.to_owned()]].concat(),
                found,
            );
        }
        found.insert(path, tokens);
    }
    let mut found = Modules::new();
    load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(file), Vec::new(), &mut found);
    found
}

/// Those that have files of their own, in order.
pub fn declared_modules(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens
        .windows(3)
        .filter(|three| three[0].text() == "mod" && three[2].text() == ";")
        .map(|three| three[1].text())
}
