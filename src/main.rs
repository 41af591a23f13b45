#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default freed memory is kept for four seconds instead of one, so that one burst comes on top of the last.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_mult, 1);
    atoll::cli::main()
}
