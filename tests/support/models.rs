//! One simulated provider, whose models a test can change while it runs.

use std::{cell::Cell, collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sim::{Builder, Call, Counts, Provider, Reply};

type Behaviour = Box<dyn Fn(&Call) -> Reply + Send>;

pub(crate) struct Models {
    pub(crate) provider: Provider,
    behaviours: Arc<Mutex<HashMap<String, Behaviour>>>,
    forgotten: Cell<usize>,
}

/// What every model does until told otherwise.
pub(crate) fn right(call: &Call) -> Reply {
    Reply::text(right_answer(&call.prompt())).tokens(1000, 100)
}

pub(crate) fn right_answer(prompt: &str) -> String {
    format!("the answer to {prompt}")
}

pub(crate) fn wrong(_: &Call) -> Reply {
    Reply::text("something else entirely").tokens(1000, 100)
}

impl Models {
    pub(crate) async fn start() -> Self {
        Self::start_on(Provider::builder()).await
    }

    pub(crate) async fn start_on(builder: Builder) -> Self {
        let behaviours = Arc::<Mutex<HashMap<String, Behaviour>>>::default();
        let shared = Arc::clone(&behaviours);
        let respond = move |call: &Call| shared.lock().get(&call.model).map_or_else(|| right(call), |act| act(call));
        Self { provider: builder.record().start(respond).await.unwrap(), behaviours, forgotten: Cell::new(0) }
    }

    pub(crate) fn set(&self, model: &str, behaviour: impl Fn(&Call) -> Reply + Send + 'static) {
        self.behaviours.lock().insert(model.to_owned(), Box::new(behaviour));
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.provider.calls().split_off(self.forgotten.get())
    }

    pub(crate) fn calls_to(&self, model: &str) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.model == model).collect()
    }

    pub(crate) fn last_call(&self) -> Call {
        self.calls().pop().expect("the provider got no call")
    }

    /// The model of each call, in order.
    pub(crate) fn called(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.model).collect()
    }

    pub(crate) fn forget_calls(&self) {
        self.forgotten.set(self.provider.calls().len());
    }

    pub(crate) fn counts(&self) -> Counts {
        self.provider.counts()
    }
}
