//! A prepared expression, with the functions that it calls.

use std::collections::HashMap;

use cel::{Context, ExecutionError, IdedExpr, Value};
use regex::Regex;

use super::{USER, Unevaluable, strict};
use crate::policy::Member;

pub struct Program {
    expression: IdedExpr,
    functions: Context<'static, 'static>,
    reads_user: bool,
}

impl Program {
    pub fn new(expression: IdedExpr, patterns: Vec<Regex>, reads_user: bool) -> Result<Program, String> {
        let functions = strict::functions(patterns).map_err(|error| error.to_string())?;
        Ok(Program { expression, functions, reads_user })
    }

    pub fn test(&self, member: &Member, args: Value) -> Result<bool, Unevaluable> {
        match self.evaluate(member, args) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Err(ExecutionError::FunctionError { function, .. }) if function == strict::WITHOUT_DOT_DOT => {
                Err(Unevaluable::DotDot)
            }
            _ => Err(Unevaluable::Mismatch),
        }
    }

    pub fn evaluate(&self, member: &Member, args: Value) -> cel::ResolveResult {
        let mut context = self.functions.new_inner_scope();
        context.add_variable_from_value("args", args);
        if self.reads_user {
            let user = [("email", Value::from(member.email.clone())), ("groups", member.groups.clone().into())];
            context.add_variable_from_value(USER, HashMap::from(user));
        }
        context.resolve(&self.expression)
    }
}
