use std::{convert::Infallible, io};

use monoio::{FusionRuntime, IoUringDriver, LegacyDriver, RuntimeBuilder};

use super::turns::taking_turns;
use crate::base::config::server::IoDriver;

/// Starts a monoio thread for each input, which runs `serve` until the process ends. Returns the driver's name.
pub fn start_cores<T: Send + 'static, F: Future<Output = Infallible>>(
    driver: IoDriver,
    inputs: Vec<T>,
    serve: impl Fn(usize, T) -> F + Send + Sync + 'static,
) -> io::Result<&'static str> {
    let driver = match driver {
        IoDriver::Auto if monoio::utils::detect_uring() => IoDriver::Uring,
        IoDriver::Auto => IoDriver::Epoll,
        chosen => chosen,
    };
    let serve = std::sync::Arc::new(serve);
    for (index, input) in inputs.into_iter().enumerate() {
        let serve = serve.clone();
        let tokio = tokio::runtime::Handle::current();
        let (report, failure) = std::sync::mpsc::channel();
        std::thread::Builder::new().name(format!("atoll-core-{index}")).stack_size(8 << 20).spawn(move || {
            let _tokio = tokio.enter();
            match build(driver) {
                Ok(mut runtime) => {
                    let serving = serve(index, input);
                    drop((report, serve));
                    match runtime.block_on(taking_turns(serving)) {}
                }
                Err(error) => drop(report.send(error)),
            }
        })?;
        if let Ok(error) = failure.recv() {
            return Err(io::Error::other(format!("cannot use {} (see ATOLL_IO_DRIVER): {error}", driver.as_str())));
        }
    }
    Ok(driver.as_str())
}

type Timed<Driver> = monoio::time::TimeDriver<Driver>;

fn build(driver: IoDriver) -> io::Result<FusionRuntime<Timed<IoUringDriver>, Timed<LegacyDriver>>> {
    Ok(match driver {
        IoDriver::Uring => RuntimeBuilder::<IoUringDriver>::new().enable_timer().build()?.into(),
        _ => RuntimeBuilder::<LegacyDriver>::new().enable_timer().build()?.into(),
    })
}
