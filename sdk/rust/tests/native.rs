//! The parts of the SDK that need no host.

use std::time::Duration;

use rita_sdk::{ErrorKind, Event, Time, http::Response, json};

#[test]
fn retry_after_takes_seconds_and_each_form_of_date() {
    for (value, seconds) in [
        (" 7 ", 7),
        ("99999999999999999999999", 86_400),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 37),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 37),
        ("Sun Nov  6 08:49:37 1994", 37),
        ("Sun, 06 Nov 1994 09:49:37 +0100", 37),
        ("Sun, 06 Nov 1994 08:48:00 GMT", 0),
        ("Thu, 29 Feb 1996 00:00:00 GMT", 86_400),
        ("Wed, 29 Feb 1995 00:00:00 GMT", 0),
        ("Sun, 06 Nov 1994 08:49:37 é", 0),
        ("-5", 0),
        ("", 0),
    ] {
        let mut response = Response::default();
        response.status = 503;
        response.headers = vec![
            ("retry-after".into(), value.into()),
            ("Date".into(), "Sun, 06 Nov 1994 08:49:00 GMT".into()),
        ];
        let delay = response.check().unwrap_err().delay();
        assert_eq!(delay, Duration::from_secs(seconds), "{value:?}");
    }
}

#[test]
fn time_displays_as_rfc_3339() {
    for (seconds, nanos, text) in [
        (0, 0, "1970-01-01T00:00:00Z"),
        (-1, 250_000_000, "1969-12-31T23:59:59.25Z"),
        (951_782_400, 1, "2000-02-29T00:00:00.000000001Z"),
        (-62_135_596_800, 0, "0001-01-01T00:00:00Z"),
        (253_402_300_799, 0, "9999-12-31T23:59:59Z"),
    ] {
        assert_eq!(Time { seconds, nanos }.to_string(), text);
    }
}

#[test]
fn adding_to_a_time_carries_and_saturates() {
    let time = |seconds, nanos| Time { seconds, nanos };
    let sum = time(-1, 750_000_000) + Duration::from_millis(2500);
    assert_eq!(sum, time(2, 250_000_000));
    assert_eq!((time(1, 1) + Duration::MAX).seconds, i64::MAX);
}

#[test]
fn only_the_events_own_json_is_a_term() {
    let mut ev = Event::default();
    (ev.kind, ev.data) = ("order-placed", br#" {"cents": [1, "2"]}"#);
    let sum = |order: json::Value| -> rita_sdk::Result<i64> {
        order.get("cents")?.items()?.map(json::Value::int).sum()
    };
    let error = ev.json().and_then(sum).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unprocessable);
    assert_eq!(
        error.to_string(),
        r#"cannot decode order-placed: expected a number at byte 15, after the key "cents""#
    );
    let error = json::parse(ev.data).and_then(sum).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Other);
}

#[test]
fn nesting_ends_at_10_000_levels() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(json::parse(nested(10_000).as_bytes()).is_ok());
    assert!(json::parse(nested(10_001).as_bytes()).is_err());
}

#[test]
fn an_object_is_written_as_json() {
    let written = json::Object::new()
        .field("a\"", "\\\n\u{1f}é")
        .field("b", [Some(1.5), None, Some(f64::NAN)])
        .field("c", json::Object::new())
        .finish();
    assert_eq!(
        written,
        r#"{"a\"":"\\\n\u001fé","b":[1.5,null,null],"c":{}}"#
    );
}
