#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PURGE_MIN_KIB: std::ffi::c_long = 64;

fn main() -> std::process::ExitCode {
    // By default only whole huge pages are given back, and after a burst nearly each holds some small survivor.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, PURGE_MIN_KIB);
    atoll::cli::main()
}
