//! The same program, under the name by which kubectl finds `kubectl tidb-guard`.

fn main() -> std::process::ExitCode {
    tidb_guard::cli::main()
}
