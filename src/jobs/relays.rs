use super::Worker;
use crate::app::App;

pub fn workers(_app: &'static App) -> Vec<Worker> {
    vec![]
}
