//! The one endpoint of all AWS services: signatures, faults, lag and the journal.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use axum::serve::ListenerExt;
use http::request::Parts;
use serde_json::Value;

use crate::aws::faults::{Effect, FaultHandle};
use crate::aws::sigv4::{Message, Signature};
use crate::aws::wire::{Call, Outcome, STS, Service, call};
use crate::aws::{AwsError, Cause, Request, Result, Scope, arn};
use crate::records::desired_sizes;
use crate::witness;
use crate::world::World;

pub fn serve(world: &Arc<World>, listener: std::net::TcpListener) -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, Router::new().fallback(handle).with_state(world.clone())).into_future());
    Ok(())
}

async fn handle(State(world): State<Arc<World>>, parts: Parts, body: Bytes) -> Response {
    let message = Message::of(&parts, &body);
    // All services share an address, so only the signature's scope tells them apart.
    let signed =
        Signature::from_headers(&message).and_then(|signature| Ok((Service::named(&signature.service)?, signature)));
    let (service, signature) = match signed {
        Ok(signed) => signed,
        Err(error) => return STS.refuse(&error),
    };
    let (action, request) = match admit(&world, service, &signature, &message) {
        Ok(admitted) => admitted,
        Err(error) => return service.refuse(&error),
    };
    // On a task of its own: a call that has arrived takes effect even if its caller hangs up.
    let answer = tokio::spawn(answer(world, service, action.clone(), request)).await;
    match answer.unwrap_or_else(|_| Err(internal_failure())) {
        Ok(output) => service.reply(&action, &output),
        Err(error) => service.refuse(&error),
    }
}

fn admit(world: &World, service: &Service, signature: &Signature, message: &Message) -> Result<(String, Request)> {
    signature.check_age()?;
    let caller = world.cloud().iam.authenticate(signature, message)?;
    let (action, input) = service.decode(message)?;
    let agent = message.header("user-agent");
    let by_operator = caller.is_operator && !["aws-cli", "Boto"].iter().any(|tool| agent.starts_with(tool));
    let scope = Scope::new(arn::account(&caller.arn), &signature.region);
    Ok((action, Request { scope, input, caller: Some(caller), cause: Cause { by_operator, ..Cause::other() } }))
}

async fn answer(world: Arc<World>, service: &'static Service, action: String, request: Request) -> Result<Value> {
    let caller = request.caller.as_ref().map(|caller| caller.arn.clone()).unwrap_or_default();
    let mutates = !is_read(&action);
    let _receipt = if mutates && request.cause.by_operator {
        Some(world.interception.ask(action.clone()).await.ok_or_else(internal_failure)?)
    } else {
        None
    };
    let entry = {
        let mut journal = world.journal.lock();
        journal.push(Call {
            time: request.cause.at,
            caller: caller.clone(),
            by_operator: request.cause.by_operator,
            region: request.scope.region.clone(),
            service: service.name.into(),
            action: action.clone(),
            parameters: request.input.clone(),
            mutates,
            outcome: Outcome::Pending,
        });
        journal.len() - 1
    };
    let fault = if world.cloud().limiter.admits(&request.scope, service.name, Instant::now()) {
        world.cloud().faults.strike_call(service.name, &action, &request.input.to_string())
    } else {
        Some((Effect::Throttle, FaultHandle::default()))
    };
    match &fault {
        Some((Effect::Delay(delay), _)) => tokio::time::sleep(*delay).await,
        Some((Effect::Hold, handle)) => handle.cleared().await,
        _ => {}
    }
    let result = match &fault {
        Some((Effect::Throttle, _)) => Err(AwsError::new(400, AwsError::THROTTLED, "Rate exceeded")),
        Some((Effect::Deny, _)) => Err(AwsError::denied(&caller, &format!("{}:{action}", service.name), "*")),
        Some((Effect::Fail, _)) => Err(internal_failure()),
        _ => perform(&world, service, &action, request).await,
    };
    let outcome = match &result {
        Ok(_) => Outcome::Succeeded,
        Err(error) => Outcome::Failed { code: service.spell(error).1.into(), message: error.message.clone() },
    };
    tracing::debug!(service = service.name, action, ?outcome, "answered a call");
    world.journal.lock()[entry].outcome = outcome;
    match &fault {
        Some((Effect::LoseReply, _)) => return Err(internal_failure()),
        Some((Effect::HoldReply, handle)) => handle.cleared().await,
        _ => {}
    }
    result
}

async fn perform(world: &World, service: &Service, name: &str, mut request: Request) -> Result<Value> {
    witness::stamp(world, name, &mut request.cause).await.map_err(|_| internal_failure())?;
    let mut cloud = world.cloud();
    if request.cause.by_operator && is_read(name) {
        let answer = call(&mut cloud, service.name, name, &request);
        return world.lag.lock().answer(service.name, name, request, answer);
    }
    if request.cause.by_operator {
        world.lag.lock().before_write(service.name, |action, read| call(&mut cloud, service.name, action, read));
    }
    let removals = world.recorder.foresee_removals(&cloud, name, &request);
    let sizes = request.cause.by_operator.then(|| desired_sizes(&cloud));
    let output = call(&mut cloud, service.name, name, &request)?;
    if let Some(before) = sizes {
        world.recorder.witness_resizes(&cloud, before);
    }
    world.recorder.witness_removals(removals);
    world.recorder.witness_stack_call(&cloud, name, &request);
    Ok(output)
}

fn is_read(action: &str) -> bool {
    ["Describe", "Get", "List", "Simulate", "AssumeRole"].iter().any(|verb| action.starts_with(verb))
}

fn internal_failure() -> AwsError {
    let message = "The request processing has failed because of an unknown error, exception or failure.";
    AwsError::new(500, AwsError::INTERNAL, message)
}
