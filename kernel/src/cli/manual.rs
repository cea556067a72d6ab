//! `rowmill completions` and `rowmill man`, both made from the grammar of the command line.

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use rowmill_sdk::Result;

pub fn completions(shell: Shell, mut grammar: Command) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "rowmill", &mut script);
    script
}

/// One page, with a part for each command.
pub fn page(grammar: Command) -> Result<Vec<u8>> {
    let mut grammar = grammar.disable_help_subcommand(true);
    grammar.build();
    let mut page = Vec::new();
    let man = Man::new(grammar.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for command in grammar.get_subcommands() {
        let (man, mut part) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        page.extend(format!(".SH \"ROWMILL {}\"\n", command.get_name().to_uppercase()).bytes());
        page.extend(String::from_utf8(part)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(page)
}
