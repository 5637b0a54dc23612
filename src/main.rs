fn main() -> std::process::ExitCode {
    postern::run()
}
