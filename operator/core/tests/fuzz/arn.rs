use drover_core::access::{Arn, Key, Principal};

use crate::fuzzing::fuzz;

const SAMPLES: [&str; 7] = [
    "arn:aws:iam::111122223333:role/nodes",
    "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Admin_0123456789abcdef",
    "arn:aws-cn:iam::111122223333:user/staff/Ada",
    "arn:aws-us-gov:iam::111122223333:instance-profile/eks/nodes",
    "arn:aws:sts::111122223333:assumed-role/drover/pod-1",
    "arn:aws:iam::111122223333:root",
    "111122223333",
];

#[test]
fn an_arn_is_printed_as_it_was_written_and_has_one_key_with_or_without_its_path() {
    fuzz(&SAMPLES.map(Into::into), 20_000, |input| {
        let text = String::from_utf8_lossy(input);
        if let Ok(principal) = Principal::try_from(text.to_string()) {
            assert_eq!(Principal::try_from(principal.to_string()).as_ref(), Ok(&principal));
            assert_eq!(principal.key(), Key::of_principal(&text));
        }
        if let Some(caller) = Arn::of_caller(&text) {
            assert_eq!(caller.to_string().parse(), Ok(caller));
        }
        let arn = match text.parse::<Arn>() {
            Ok(arn) => arn,
            Err(error) => {
                assert!(!error.to_string().contains(char::is_control), "it reaches terminals");
                return false;
            }
        };
        assert_eq!(arn.to_string(), text);
        assert!(text.bytes().all(|byte| byte.is_ascii_graphic()), "it goes into templates and aws-auth");
        assert_eq!(arn.as_caller().key(), arn.key());
        assert!(!arn.is_role() || arn.key().as_str().ends_with(&format!(":role/{}", arn.name().to_lowercase())));
        true
    });
}
