//! Why a module could not be built or compiled.

use std::fmt::{self, Display, Formatter};

use aloop_ir::{Function, Place, Position, Value};

/// A result whose error is the builder's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module could not be built or compiled.
///
/// It displays as the source position, the function and the instruction, as far as they are known, and then the reason.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    reason: String,
    item: Option<String>,
    instruction: Option<(u32, &'static str)>,
    place: Option<Place>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(reason: impl Display) -> Self {
        Self(Box::new(Details { reason: reason.to_string(), item: None, instruction: None, place: None }))
    }

    pub(crate) fn in_item(mut self, name: &str) -> Self {
        self.0.item = Some(name.to_owned());
        self
    }

    pub(crate) fn at_instruction(mut self, value: Value, name: &'static str) -> Self {
        self.0.instruction = Some((value.0, name));
        self
    }

    pub(crate) fn at(mut self, place: Option<Place>) -> Self {
        self.0.place = place;
        self
    }

    pub(crate) fn at_position(self, position: Position, places: &[Place]) -> Self {
        self.at(position.offset.checked_sub(1).and_then(|index| places.get(index as usize)).cloned())
    }

    pub(crate) fn in_function(self, func: &Function, value: Option<Value>, places: &[Place]) -> Self {
        let Some(value) = value else { return self.in_item(&func.name) };
        self.in_item(&func.name).at_instruction(value, func[value].op.name()).at_position(func.position(value), places)
    }

    /// What is wrong, without where.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The name of the function or data at fault.
    pub fn item(&self) -> Option<&str> {
        self.0.item.as_deref()
    }

    /// The file, line and column of the fault. An unknown column is zero.
    pub fn position(&self) -> Option<(&str, u32, u32)> {
        self.0.place.as_ref().map(|place| (&*place.file, place.line, place.column))
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Details { reason, item, instruction, place } = &*self.0;
        if let Some(place) = place {
            write!(out, "{place}: ")?;
        }
        match (item, instruction) {
            (Some(item), Some((number, name))) => write!(out, "in {item:?}, at v{number} ({name}): {reason}"),
            (Some(item), None) => write!(out, "in {item:?}: {reason}"),
            (None, _) => out.write_str(reason),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}

impl From<aloop_link::LinkError> for Error {
    fn from(error: aloop_link::LinkError) -> Self {
        Self::new(error)
    }
}
