use crate::xrpc::Endpoint;

pub fn endpoints() -> Vec<Endpoint> {
    vec![]
}
