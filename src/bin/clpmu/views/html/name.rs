//! A name of any length, which the page shortens in its middle or breaks between its words.

use askama::Template;

/// About how many characters at a name's end stay in sight when it is shortened.
const TAIL_CHARACTERS: usize = 16;
/// A name of this length has room.
const SHORT_BYTES: usize = 32;

#[derive(Template)]
#[template(path = "name.html", config = "src/bin/clpmu/views/html/askama.toml")]
pub struct Name {
    pub whole: String,
    head: Vec<String>,
    tail: Vec<String>,
}

impl Name {
    pub fn new(whole: &str) -> Self {
        let mut head = words(whole);
        let mut length = 0;
        let kept = head.iter().skip(1).rev().take_while(|word| {
            length += word.chars().count();
            length <= TAIL_CHARACTERS && whole.len() > SHORT_BYTES
        });
        let tail = head.split_off(head.len() - kept.count());
        Self { whole: whole.to_owned(), head, tail }
    }
}

/// The pieces between which a line may break: after punctuation, and where a capital starts a word.
/// An option such as `-DWORK_GROUP=64` stays whole, since spaces give its line other places to break.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    for between_spaces in name.split_inclusive(' ') {
        let is_long = between_spaces.len() > SHORT_BYTES || !name.contains(' ');
        let mut previous = ' ';
        for character in between_spaces.chars() {
            let follows_sign = "_:<,/)".contains(previous) && character.is_alphanumeric();
            let starts_word = follows_sign || (previous.is_lowercase() && character.is_uppercase());
            match words.last_mut() {
                Some(word) if previous != ' ' && !(is_long && starts_word) => word.push(character),
                _ => words.push(character.into()),
            }
            previous = character;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_break_between_words_and_keep_their_ends() {
        let name = super::Name::new("cv::ocl::stageOne_with_sobel<float,16>");
        assert_eq!(name.head, ["cv::", "ocl::", "stage", "One_", "with_"]);
        assert_eq!(name.tail, ["sobel<", "float,", "16>"]);
    }
}
