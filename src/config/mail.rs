settings! {
    /// Mail
    pub struct Mail {}
}
