//! Shell completions. clap's know nothing of comma-separated lists, so each shell gets a few lines for the keys.

use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use crate::cli::{self, BACKEND_NAMES};
use crate::model::Field;

/// Stands for the keys in clap's script, until the shell's own way to complete them takes its place.
const PLACEHOLDER: &str = "GPUQ_KEYS";

pub fn script(shell: Shell) -> String {
    let offering = |values: &'static [&'static str]| {
        move |argument: clap::Arg| argument.value_parser(PossibleValuesParser::new(values))
    };
    let mut command = cli::definition()
        .mut_arg("query", offering(&[PLACEHOLDER]))
        .mut_arg("where_", offering(&[PLACEHOLDER]))
        .mut_arg("backend", offering(&BACKEND_NAMES))
        .mut_subcommand("check", |check| check.mut_arg("conditions", offering(&[PLACEHOLDER])))
        .mut_subcommand("keys", |keys| keys.mut_arg("word", offering(&[PLACEHOLDER])));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gpuq", &mut script);
    let script = String::from_utf8_lossy(&script);
    let keys = Field::names().collect::<Vec<_>>().join(" ");
    match shell {
        Shell::Zsh => {
            let function = format!("_gpuq_keys() {{ _sequence compadd - {keys} }}\n\n_gpuq() {{");
            script.replace(&format!("({PLACEHOLDER})"), "_gpuq_keys").replacen("_gpuq() {", &function, 1)
        }
        Shell::Fish => format!(
            "function __gpuq_keys\n    string split ' ' '{keys}'\nend\n{}\
             complete -c gpuq -n '__fish_seen_subcommand_from check keys' -f -a '(__gpuq_keys)'\n",
            script.replace(&format!("{PLACEHOLDER}\\t''"), "(__fish_complete_list , __gpuq_keys)")
        ),
        _ => format!(
            "_gpuq_keys() {{\n    local key before=\n    [[ $1 != *,* ]] || before=${{1%,*}},\n    \
             for key in {keys}; do echo \"$before$key\"; done\n}}\n{}",
            script.replace(PLACEHOLDER, "$(_gpuq_keys \"${cur}\")")
        ),
    }
}
