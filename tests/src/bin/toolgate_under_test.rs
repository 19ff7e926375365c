//! The `toolgate` command, built where the tests can find it.

fn main() -> std::process::ExitCode {
    toolgate::main()
}
