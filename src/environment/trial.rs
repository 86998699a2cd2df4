//! Implements `can-run --run`, which starts a framework in its own Python and runs one small operation on a GPU. This
//! is the only code that executes anything from an environment.

use std::path::Path;
use std::time::Duration;

use super::known::Known;
use crate::code::Problem;
use crate::os::Launch;
use crate::runner::{Ended, Ending, Listener, Runner};

const SUCCESS: &str = "ok";
/// Runs the script in the first argument, and prints one line with the result. Everything else that Python prints goes
/// to stderr. The process ends when gpuq does, because its stdin then closes.
const WRAPPER: &str = "import sys
sys.path[:] = [path for path in sys.path if path]
import os, threading
result = os.fdopen(os.dup(1), 'wb')
os.dup2(2, 1)
if os.name == 'posix':
    threading.Thread(target=lambda: (os.read(0, 1), os.killpg(0, 9)), daemon=True).start()
try:
    exec(sys.argv[1], {'__name__': '__main__'})
    line = 'ok'
except BaseException as error:
    line = type(error).__name__ + ': ' + ' '.join(str(error).strip().split('\\n')[0].split())
result.write(line[:600].encode('utf-8', 'replace') + b'\\n')
result.flush()
os._exit(0)";
/// These keep a framework from reserving most of the GPU's memory, and Python from writing to the environment.
const VARIABLES: [(&str, &str); 4] = [
    ("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
    ("TF_FORCE_GPU_ALLOW_GROWTH", "true"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONOPTIMIZE", ""),
];

#[derive(Default)]
struct Line(Vec<u8>);

impl Listener for Line {
    fn feed(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take((64 << 10) - self.0.len()));
    }

    /// The runner waits for the process to exit, because a `sitecustomize` module may print lines before the result.
    fn has_ended(&self) -> bool {
        false
    }
}

/// Runs the framework's operation with these visibility variables. Returns `None` if the operation succeeded.
pub fn run(python: &Path, known: &Known, visibility: &[(&str, &str)], timeout: Duration) -> Option<Problem> {
    let problem = |reason: String, is_certain| Some(Problem { reason, remedy: None, is_certain });
    let variables: Vec<_> = VARIABLES.iter().chain(visibility).map(|&(name, value)| (name, Some(value))).collect();
    let launch = Launch {
        program: Some(python),
        arguments: &["-c", WRAPPER, known.script],
        variables: &variables,
        path_variables: &[],
        capture_output: true,
        may_pause: false,
    };
    let mut runner = Runner::new();
    if let Err(error) = runner.start((), &launch, Line::default(), timeout) {
        return problem(format!("was not run, because {} cannot be started: {error}", python.display()), false);
    }
    let Ended { listener, ending, output, .. } = loop {
        match runner.poll().pop() {
            Some(ended) => break ended,
            None => runner.wait(timeout),
        }
    };
    let (result, printed) = (String::from_utf8_lossy(&listener.0), String::from_utf8_lossy(&output));
    // A framework that falls back to the CPU, or aborts, only prints the cause.
    let is_cause =
        |line: &&str| ["error", "fail", "not ", "unable"].iter().any(|word| line.to_lowercase().contains(word));
    let cause = printed.lines().filter(|line| !line.starts_with(' ')).find(is_cause);
    let cause =
        cause.map_or(String::new(), |line| format!("; it printed: {}", String::from_iter(line.chars().take(600))));
    match (result.lines().last(), ending) {
        (Some(SUCCESS), _) => None,
        (_, Ending::TimedOut) => Some(Problem {
            remedy: Some("try a longer --timeout".into()),
            ..problem(format!("did not finish an operation on the GPU in {} s", timeout.as_secs_f64()), false)?
        }),
        (Some(error), _) if error.starts_with("AssertionError") => {
            problem(format!("failed when run: {error}{cause}"), true)
        }
        (Some(error), _) => problem(format!("failed when run: {error}"), true),
        (None, Ending::Exited(how)) => problem(format!("failed when run: Python {how}{cause}"), true),
        (None, Ending::Complete) => problem("gave no result when run".into(), false),
    }
}
