//! From typed trees to Cranelift's instructions.

mod calls;
mod control;
mod function;
mod indexing;
mod operators;
mod values;

use std::sync::Mutex;

use cranelift_codegen::{
    ir::{AbiParam, Signature, types::I64},
    isa::CallConv,
};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use foldhash::{HashMap, HashSet};

use self::function::Emitter;
use super::unit::{Emitted, Layout};
use crate::{
    objects::Blueprint,
    run::{Key, Space, visit_all},
    table::Effect,
    tree::{Body, Node, Op, Place},
};

/// Larger code is left to the walker, since Cranelift's time grows faster than the code does.
const MAX_NODES: usize = 30_000;
/// At each depth of calls that is a multiple of this, a method that may recur gets new frames.
const LEVELS: usize = 16;

/// The memory that machine code is in.
struct Code(Mutex<Option<JITModule>>);

impl Drop for Code {
    #[allow(unsafe_code, reason = "it frees machine code")]
    fn drop(&mut self) {
        if let Ok(Some(module)) = self.0.get_mut().map(Option::take) {
            // SAFETY: the code runs only while its unit is borrowed.
            unsafe { module.free_memory() }
        }
    }
}

/// What the functions of one unit share.
struct Shared<'n> {
    module: JITModule,
    layout: Layout,
    /// The function of each method, by the method's number and its number of arguments.
    methods: HashMap<(usize, usize), FuncId>,
    /// The methods that have yet to be emitted, each with its number of arguments.
    waiting: Vec<(FuncId, &'n Body, usize)>,
    is_recursive: bool,
    /// The register of each variable that can't change while the unit runs.
    steady: HashMap<&'n Key, usize>,
}

impl Shared<'_> {
    /// That of a function which takes this many words, and gives an operand.
    fn signature(&self, words: usize) -> Signature {
        let mut signature = self.module.make_signature();
        if cfg!(target_arch = "x86_64") {
            // As in `with_abi!`.
            signature.call_conv = CallConv::SystemV;
        }
        signature.params = vec![AbiParam::new(I64); words];
        signature.returns = vec![AbiParam::new(I64); 2];
        signature
    }

    fn declare(&mut self) -> FuncId {
        let signature = self.signature(5);
        self.module.declare_anonymous_function(&signature).expect("it has no name to clash")
    }
}

/// Compiles `statement`, which is part of `body`, and the methods that it leads to.
pub(super) fn emit(statement: &Node, body: &Body) -> Option<Emitted> {
    if !is_suitable(statement) {
        return None;
    }
    let verifies = if cfg!(test) { "true" } else { "false" };
    let flags = [
        ("opt_level", "speed"),
        ("enable_verifier", verifies),
        ("unwind_info", "false"),
        // Windows grows a stack only when its pages are touched in turn.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).ok()?);
    let steady = steady_variables(statement);
    let mut shared = Shared {
        module,
        layout: Layout { variables: steady.len(), ..Layout::default() },
        methods: HashMap::default(),
        waiting: Vec::new(),
        is_recursive: is_recursive(statement, &mut HashMap::default()),
        steady,
    };
    let entry = define_all(&mut shared, statement, body);
    let owner = Box::new(Code(Mutex::new(Some(shared.module))));
    Some(Emitted { entry: entry?, layout: shared.layout, owner })
}

fn define_all<'n>(shared: &mut Shared<'n>, statement: &'n Node, body: &'n Body) -> Option<*const u8> {
    let entry = shared.declare();
    let mut sizes = vec![define(shared, entry, body, statement, None)?];
    while let Some((function, body, arguments)) = shared.waiting.pop() {
        sizes.push(define(shared, function, body, &body.node, Some(arguments))?);
    }
    // Without recursion, each function is under way once at most.
    let total = |size: fn(&(usize, usize)) -> usize| match shared.is_recursive {
        true => sizes.iter().map(size).max().unwrap_or(0) * (LEVELS + 1),
        false => sizes.iter().map(size).sum(),
    };
    (shared.layout.registers, shared.layout.stack_bytes) = (total(|size| size.0), total(|size| size.1));
    // A system may forbid making memory executable.
    shared.module.finalize_definitions().ok()?;
    Some(shared.module.get_finalized_function(entry))
}

/// Compiles a statement, or with `arguments` a method. Gives its registers and its bytes of stack.
fn define<'n>(
    shared: &mut Shared<'n>,
    function: FuncId,
    body: &'n Body,
    code: &'n Node,
    arguments: Option<usize>,
) -> Option<(usize, usize)> {
    /// The return address, the saved registers and the padding.
    const STACK_OVERHEAD: usize = 256;
    let mut context = shared.module.make_context();
    context.func.signature = shared.signature(5);
    let registers = Emitter::emit(shared, &mut context.func, body, code, arguments);
    let defined = shared.module.define_function(function, &mut context);
    debug_assert!(defined.is_ok(), "{defined:?}");
    defined.ok()?;
    let frame = context.compiled_code()?.buffer.frame_layout()?.frame_to_fp_offset;
    Some((registers, frame as usize + STACK_OVERHEAD))
}

fn is_suitable(statement: &Node) -> bool {
    let (mut nodes, mut is_suitable) = (0, true);
    let check = |node: &Node, _| {
        nodes += 1;
        is_suitable &= match &node.op {
            // A register holds on to an object, and a file that is left open is written when it is let go.
            Op::Call(function) => function.effects().all(|effect| effect != Effect::WritesFiles),
            Op::Get(Place::Stored { .. }) | Op::Set(Place::Stored { .. }) => false,
            _ => true,
        };
    };
    visit_all(statement, |_| {}, check);
    is_suitable && nodes <= MAX_NODES
}

/// Numbers the variables that the code reads, and that nothing can write while it runs.
fn steady_variables(statement: &Node) -> HashMap<&Key, usize> {
    let (mut read, mut written) = (Vec::new(), HashSet::default());
    let (mut runs_others, mut writes_context) = (false, false);
    visit_all(
        statement,
        |_| {},
        |node, _| match &node.op {
            Op::Get(Place::Variable(key)) => read.push(key),
            Op::Set(Place::Variable(key)) => drop(written.insert(key)),
            Op::Call(function) => {
                writes_context |= function.effects().any(|effect| effect == Effect::WritesContext);
                runs_others |= function.names == ["operator enterMonitor"];
            }
            Op::SendRow => runs_others = true,
            _ => {}
        },
    );
    let callbacks = Blueprint::callbacks();
    for body in callbacks.iter().filter_map(|method| method.checked()) {
        visit_all(
            &body.node,
            |_| {},
            |node, _| {
                if let Op::Set(Place::Variable(key)) = &node.op {
                    written.insert(key);
                }
            },
        );
    }
    let mut steady = HashMap::default();
    for key in read.into_iter().filter(|key| !runs_others && !written.contains(key)) {
        if key.0 == Space::Static || (key.0 == Space::Context && !writes_context) {
            let count = steady.len();
            steady.entry(key).or_insert(count);
        }
    }
    steady
}

/// Whether the code may call a method that is under way. `is_open` tells that of each method seen.
fn is_recursive(code: &Node, is_open: &mut HashMap<usize, bool>) -> bool {
    code.descendants().any(|node| {
        let Op::Invoke(method) = &node.op else { return false };
        if let Some(&is_open) = is_open.get(&method.number) {
            return is_open;
        }
        is_open.insert(method.number, true);
        let recurs = |body: &Body| crate::limits::with_stack(1, || is_recursive(&body.node, is_open));
        let found = method.checked().is_some_and(recurs);
        is_open.insert(method.number, false);
        found
    })
}
