settings! {
    /// Relays
    pub struct Relays {}
}
