use weirgate_core::{
    Name, ServiceId,
    discovery::{Claims, Keyring, Secret},
};

fn id(name: &str) -> ServiceId {
    ServiceId::parse(name, &Name::default_namespace()).unwrap()
}

fn claims() -> Claims {
    Claims { caller: id("shop.billing"), callee: id("orders"), expires: 1000 }
}

fn keyring() -> Keyring {
    Keyring([("old".into(), Secret::generate(0))].into())
}

#[test]
fn a_token_holds_only_as_it_was_made() {
    let ring = keyring();
    let token = ring.sign(&claims(), 0).unwrap();
    assert_eq!(ring.verify(token.as_bytes(), &id("orders"), 999), Some(claims()));
    assert_eq!(ring.verify(token.as_bytes(), &id("orders"), 1000), None);
    assert_eq!(ring.verify(token.as_bytes(), &id("shop.orders"), 0), None);
    assert_eq!(keyring().verify(token.as_bytes(), &id("orders"), 0), None);
    for place in 0..token.len() {
        let mut forged = token.clone().into_bytes();
        forged[place] ^= 1;
        assert_eq!(ring.verify(&forged, &id("orders"), 0), None);
        assert_eq!(ring.verify(&token.as_bytes()[..place], &id("orders"), 0), None);
    }
}

#[test]
fn a_rotation_overlaps_and_then_ends_the_old_secret() {
    let stale = keyring();
    let mut ring = stale.clone();
    ring.0.get_mut("old").unwrap().until = Some(500);
    ring.0.insert("new".into(), Secret::generate(100));
    let [before, after] = [99, 100].map(|now| ring.sign(&claims(), now).unwrap());
    assert!(stale.verify(before.as_bytes(), &id("orders"), 99).is_some());
    assert_eq!(ring.sign_to_last(&claims(), 99).unwrap(), after);
    ring.merge(&stale);
    let accepted = |token: &String, now| ring.verify(token.as_bytes(), &id("orders"), now).is_some();
    assert_eq!([accepted(&before, 499), accepted(&before, 500), accepted(&after, 500)], [true, false, true]);
}
