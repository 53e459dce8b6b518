//! The reference fleet on real stores. `history` measures memory and queries, and `load` what nodes cost Redis.

mod history;
mod load;
mod model;

#[tokio::main]
async fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|word| word == part);
    assert!(wanted("history") || wanted("load"), "the parts are `history` and `load`");
    if wanted("history") {
        history::run().await;
    }
    if wanted("load") {
        load::run().await;
    }
}
