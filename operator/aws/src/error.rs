//! Sorting the SDK's errors by what they allow the caller to conclude.

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};
use drover_controller::aws::{Error, ErrorKind};
use drover_controller::kubernetes::causes;
use drover_core::access::Arn;

use crate::action::Action;

const THROTTLED: [&str; 5] =
    ["Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded", "RequestThrottled"];
const DENIED: [&str; 3] = ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const BAD_CREDENTIALS: [&str; 8] = [
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

/// An answer that lacks what it must have is no answer.
pub fn incomplete(action: Action) -> Error {
    Error::new(action.name(), ErrorKind::Unknown, "the answer was incomplete")
}

pub fn of_sdk<E>(action: Action, error: &SdkError<E, HttpResponse>) -> Error
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    if let Some(credentials) = causes(error).find_map(|cause| cause.downcast_ref::<CredentialsError>()) {
        return of_credentials(action, credentials);
    }
    let Some(code) = error.code() else {
        return Error::new(
            action.name(),
            ErrorKind::Unknown,
            causes(error).last().map(ToString::to_string).unwrap_or_default(),
        );
    };
    let status = error.raw_response().map(|response| response.status().as_u16());
    let kind = match status {
        _ if THROTTLED.contains(&code) => ErrorKind::Throttled,
        _ if DENIED.contains(&code) => ErrorKind::Denied,
        _ if BAD_CREDENTIALS.contains(&code) => ErrorKind::Credentials,
        Some(429) => ErrorKind::Throttled,
        Some(400..500) => ErrorKind::Refused,
        _ => ErrorKind::Unknown,
    };
    Error {
        action: action.name(),
        kind,
        code: code.into(),
        message: format!("{code}: {}", steady(error.message().unwrap_or("no message"))),
    }
}

pub fn of_credentials(action: Action, error: &CredentialsError) -> Error {
    let answer = causes(error).find_map(|cause| cause.downcast_ref::<ErrorMetadata>());
    let code = answer.and_then(ErrorMetadata::code);
    let is_unanswered = causes(error).any(|cause| {
        cause.is::<ConnectorError>() || matches!(cause.downcast_ref(), Some(CredentialsError::ProviderTimedOut(_)))
    });
    let kind = match code {
        Some(code) if THROTTLED.contains(&code) => ErrorKind::Throttled,
        None if is_unanswered => ErrorKind::Unknown,
        _ => ErrorKind::Credentials,
    };
    // The last cause may be a dump of the response, whose request id differs every time.
    let cause = causes(error).map(ToString::to_string).filter(|cause| !cause.contains("request_id")).last();
    let explained = answer.and_then(|answer| Some(format!("{}: {}", code?, answer.message()?)));
    Error::new(action.name(), kind, steady(&explained.or(cause).unwrap_or_default()))
}

/// Leaves out what differs each time the same thing fails, since a status that changes brings another attempt at once.
fn steady(message: &str) -> String {
    let message = message.split(" Encoded authorization failure message").next().unwrap_or(message);
    let without_session = |word| match word {
        arn if str::contains(arn, ":assumed-role/") => {
            Arn::of_caller(arn).map_or_else(|| arn.into(), |role| role.to_string())
        }
        other => String::from(other),
    };
    message.split(' ').map(without_session).collect::<Vec<_>>().join(" ")
}

/// Turns the one error that means "there is no such thing" into `None`. Any other means unknown.
pub trait OrAbsent<T> {
    fn absent_if(self, means_absent: impl Fn(&Error) -> bool) -> Result<Option<T>, Error>;

    fn absent_on(self, code: &str) -> Result<Option<T>, Error>
    where
        Self: Sized,
    {
        self.absent_if(|error| error.code == code)
    }
}

impl<T> OrAbsent<T> for Result<T, Error> {
    fn absent_if(self, means_absent: impl Fn(&Error) -> bool) -> Result<Option<T>, Error> {
        match self {
            Err(error) if error.kind == ErrorKind::Refused && means_absent(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_failure_always_reads_the_same() {
        let denial = "User: arn:aws:sts::111122223333:assumed-role/drover/web-identity-token-1798 is not authorized. \
                      Encoded authorization failure message: Xy12";
        assert_eq!(steady(denial), "User: arn:aws:iam::111122223333:role/drover is not authorized.");
    }

    #[test]
    fn credentials_that_time_out_are_not_taken_for_missing() {
        let kind = |error| of_credentials(Action::DescribeCluster, &error).kind;
        assert_eq!(kind(CredentialsError::provider_timed_out(std::time::Duration::ZERO)), ErrorKind::Unknown);
        assert_eq!(kind(CredentialsError::not_loaded("no providers")), ErrorKind::Credentials);
    }
}
