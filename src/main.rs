fn main() -> std::process::ExitCode {
    tidb_guard::cli::main()
}
