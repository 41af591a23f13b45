settings! {
    /// Accounts
    pub struct Accounts {}
}
