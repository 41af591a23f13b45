settings! {
    /// Blobs
    pub struct Blobs {}
}
