settings! {
    /// Identity
    pub struct Identity {}
}
