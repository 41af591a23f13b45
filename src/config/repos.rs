settings! {
    /// Repositories
    pub struct Repos {}
}
