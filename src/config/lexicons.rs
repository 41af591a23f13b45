settings! {
    /// Lexicons
    pub struct Lexicons {}
}
