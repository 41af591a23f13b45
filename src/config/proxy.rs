settings! {
    /// Proxying
    pub struct Proxy {}
}
