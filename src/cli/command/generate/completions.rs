//! Shell completion scripts. clap cannot complete comma-separated lists, so each script gets extra code that completes
//! key names.

use clap_complete::Shell;

use crate::Field;
use crate::cli::args;

// Placeholders for one key and for a list of keys. `script` replaces them in clap's output with shell-specific code.
const ONE: &str = "GPUQ_KEY_ALONE";
const LIST: &str = "GPUQ_KEY_LIST";

pub fn script(shell: Shell) -> String {
    let offer_values = |argument: clap::Arg| match argument.get_id().as_str() {
        "query" => argument.value_parser([LIST]),
        "where_" | "conditions" | "word" => argument.value_parser([ONE]),
        "backend" => argument.value_parser(args::backend_names()),
        _ => argument,
    };
    let mut command = args::definition();
    // The shared options are added to each subcommand only when the command is built.
    command.build();
    let mut command = command.mut_args(offer_values).mut_subcommands(|command| command.mut_args(offer_values));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gpuq", &mut script);
    let script = String::from_utf8_lossy(&script);
    let keys = Field::names().collect::<Vec<_>>().join(" ");
    match shell {
        Shell::Zsh => script
            .replace(&format!("({LIST})"), "_sequence _gpuq_keys")
            .replace(&format!("({ONE})"), "_gpuq_keys")
            .replacen("_gpuq() {", &format!("_gpuq_keys() {{ compadd \"$@\" - {keys} }}\n\n_gpuq() {{"), 1),
        Shell::Fish => {
            let script = script
                .replace(&format!("{LIST}\\t''"), "(__fish_complete_list , __gpuq_keys)")
                .replace(&format!("{ONE}\\t''"), "(__gpuq_keys)")
                // Make clap's check for "no subcommand yet" succeed while an option's value is still being typed.
                .replace("2>/dev/null\n    or return\n", "2>/dev/null\n    or return 0\n");
            format!(
                "function __gpuq_keys\n    string split ' ' '{keys}'\nend\n{script}\
                 complete -c gpuq -n '__fish_seen_subcommand_from check keys' -f -a '(__gpuq_keys)'\n"
            )
        }
        // clap's PowerShell script does not complete values, so key completion is inserted at its start.
        Shell::PowerShell => script.replacen(
            "    $commandElements = ",
            &format!(
                "    $length = $cursorPosition - $commandAst.Extent.StartOffset\n    \
                 $typed = $commandAst.Extent.Text.PadRight($length).Substring(0, $length)\n    \
                 if ($typed -match ' (-q|--query|-w|--where|check|keys) +(?!-)\\S*$') {{\n        \
                 $before = $wordToComplete -replace '[^,]*$'\n        \
                 return -split '{keys}' | ForEach-Object {{ $before + $_ }} | \
                 Where-Object {{ $_ -like \"$wordToComplete*\" }}\n    \
                 }}\n    $commandElements = "
            ),
            1,
        ),
        _ => format!(
            "_gpuq_keys() {{\n    local key before=\n    [[ $1 != *,* ]] || before=${{1%,*}},\n    \
             for key in {keys}; do echo \"$before$key\"; done\n}}\n{}",
            script.replace(LIST, "$(_gpuq_keys \"${cur}\")").replace(ONE, "$(_gpuq_keys)")
        ),
    }
}
