settings! {
    /// OAuth and account pages
    pub struct Oauth {}
}
