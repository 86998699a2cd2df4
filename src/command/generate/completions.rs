//! Shell completions. clap's know nothing of comma-separated lists, so each shell gets a few lines for the keys.

use clap_complete::Shell;

use crate::cli::{self, BACKEND_NAMES};
use crate::model::Field;

/// Stands for the keys in clap's script, until the shell's own way to complete them takes its place.
const PLACEHOLDER: &str = "GPUQ_KEYS";

pub fn script(shell: Shell) -> String {
    let offer_values = |argument: clap::Arg| match argument.get_id().as_str() {
        "query" | "where_" | "conditions" | "word" => argument.value_parser([PLACEHOLDER]),
        "backend" => argument.value_parser(BACKEND_NAMES),
        _ => argument,
    };
    let mut command = cli::definition();
    // Building gives each command its options.
    command.build();
    let mut command = command.mut_args(offer_values).mut_subcommands(|command| command.mut_args(offer_values));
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
