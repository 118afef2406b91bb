//! `clpmu generate`: the man page and shell completions, which the installation is made from.

use crate::arguments::{Arguments, Document};
use clap::CommandFactory;
use clap_complete::Shell;
use clpmu::model::error::{Error, Result};
use clpmu::report::Destination;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub fn run(document: Document, file: &Path) -> Result<ExitCode> {
    let mut text = Vec::new();
    let mut complete = |shell: Shell| {
        clap_complete::generate(shell, &mut Arguments::command(), "clpmu", &mut text);
        Ok(())
    };
    match document {
        Document::Bash => complete(Shell::Bash),
        Document::Zsh => complete(Shell::Zsh),
        Document::Fish => complete(Shell::Fish),
        Document::Man => man_page(&mut text),
    }
    .map_err(|error| Error::system(format!("cannot write {}: {error}", file.display())))?;
    Destination::open(file)?.write(|out| out.write_all(&text))?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each verb.
fn man_page(out: &mut Vec<u8>) -> io::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    for verb in command.get_subcommands().filter(|verb| !verb.is_hide_set()) {
        writeln!(
            out,
            ".SH \"CLPMU {}\"\n{}.\n.PP",
            verb.get_name().to_uppercase(),
            verb.get_about().unwrap_or_default()
        )?;
        let (page, mut sections) = (clap_mangen::Man::new(verb.clone()), Vec::new());
        page.render_synopsis_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        let sections = String::from_utf8_lossy(&sections);
        sections
            .lines()
            .filter(|line| !line.starts_with(".SH"))
            .try_for_each(|line| writeln!(out, "{line}"))?;
    }
    page.render_extra_section(out)
}
