use super::*;

#[test]
fn amounts_are_written_exactly_with_at_least_four_decimals() {
    for (given, written) in [
        ("0", "0.0000"),
        ("-0", "0.0000"),
        (".021", "0.0210"),
        ("100", "100.0000"),
        ("-1.5", "-1.5000"),
        ("0.000000000000001", "0.000000000000001"),
        ("0.1234500000000000000000", "0.12345"),
        ("18446.744073709551616", "18446.744073709551616"),
    ] {
        assert_eq!(given.parse::<Money>().unwrap().to_string(), written);
    }
}

#[test]
fn what_is_not_an_exact_amount_is_refused() {
    for text in ["", ".", "-", "1e3", "1.2.3", " 1", "--1", "NaN", "１"] {
        assert_eq!(text.parse::<Money>(), Err(MoneyError::NotDecimal), "{text}");
    }
    assert_eq!("0.0000000000000001".parse::<Money>(), Err(MoneyError::TooPrecise));
    assert_eq!("9".repeat(25).parse::<Money>(), Err(MoneyError::TooLarge));
    assert!(serde_json::from_str::<Money>(r#"{"currency":"eur","amount":"1"}"#).is_err());
}

#[test]
fn every_amount_survives_json() {
    assert_eq!(
        serde_json::to_string(&"0.021".parse::<Money>().unwrap()).unwrap(),
        r#"{"currency":"usd","amount":"0.0210"}"#
    );
    let mut rng = fastrand::Rng::with_seed(1);
    for femto in (0..5000).map(|_| rng.i128(..) >> rng.u32(..128)).chain([i128::MIN, i128::MAX]) {
        let json = serde_json::to_string(&Money::from_femto(femto)).unwrap();
        assert_eq!(serde_json::from_str::<Money>(&json).unwrap().femto(), femto, "{json}");
    }
}

#[test]
fn arithmetic_saturates_and_scaling_does_not_overflow() {
    let (money, most) = (Money::from_femto, Money::from_femto(i128::MAX));
    assert_eq!([most + most, most.times(2), [most, most].into_iter().sum()], [most; 3]);
    assert_eq!(Money::ZERO - most - most, money(i128::MIN));
    assert_eq!(money(10).scaled(money(6), money(4)), money(15));
    assert_eq!(money(10).scaled(money(6), Money::ZERO), Money::ZERO);
    assert_eq!(money(1 << 100).scaled(money(1 << 90), money(1 << 91)), money(1 << 99));
}

#[test]
fn each_token_is_billed_once_at_the_tier_that_the_call_reached() {
    let rates = |scale: i128| {
        let [input, output, cached_input, cache_write] = [10, 100, 1, 12].map(|rate| Money::from_femto(rate * scale));
        Rates { input, output, cached_input, cache_write }
    };
    let tiers =
        [(2000, 3), (1000, 2)].map(|(above_input_tokens, scale)| Tier { above_input_tokens, rates: rates(scale) });
    let price = Price { base: rates(1), tiers: tiers.to_vec(), ..Price::default() };
    for (usage, femto) in [
        ([100, 0, 0, 10, 4], 2000),
        ([100, 60, 10, 0, 0], 300 + 60 + 120),
        ([100, 500, 500, 0, 0], 100),
        ([1000, 0, 0, 0, 0], 10_000),
        ([1001, 0, 0, 1, 0], 20_220),
        ([2001, 0, 0, 0, 0], 60_030),
        ([u64::MAX; 5], 303 * i128::from(u64::MAX)),
    ] {
        let [input, cached, cache_write, output, reasoning] = usage;
        let usage = Usage { input, cached, cache_write, output, reasoning, ..Usage::default() };
        assert_eq!(price.cost(&usage).femto(), femto, "{usage:?}");
    }
}

#[test]
fn a_discount_is_exact_at_any_size() {
    for (ppm, amount, left) in
        [(500_000, 42, 21), (0, i128::MAX, i128::MAX), (1_000_000, 7, 0), (250_000, 4_000_004, 3_000_003)]
    {
        assert_eq!(Discount::from_ppm(ppm).unwrap().apply(Money::from_femto(amount)).femto(), left);
    }
    assert_eq!(Discount::from_ppm(1_000_001), None);
}
