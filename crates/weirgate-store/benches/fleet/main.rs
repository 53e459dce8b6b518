//! The reference fleet on real stores.
//!
//! `history` measures memory, and `load` what nodes cost Redis. `fill URL SERVICES AHEAD` only writes the fleet to a
//! Redis, for `queries URL` and `benches/fleet/run` to time.

mod fill;
mod history;
mod load;
mod model;
mod queries;

#[tokio::main]
async fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            history::run().await;
            load::run().await;
        }
        ["history"] => history::run().await,
        ["load"] => load::run().await,
        ["queries", url] => queries::run(url).await,
        ["fill", url, services, ahead] => {
            let ahead = weirgate_core::quantity::duration(ahead).expect("a time ahead, such as 10m");
            fill::run(url, services.parse().expect("a number of services"), ahead).await;
        }
        _ => panic!("the parts are `history`, `load`, `fill URL SERVICES AHEAD` and `queries URL`"),
    }
}
