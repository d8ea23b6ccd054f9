//! One pass of reductions: each thread accumulates its items, and then each thread group combines its accumulators.
//!
//! The templates are instantiated for each reduction, with its instruction's id in place of the suffix `_N`.

use triga_core::{DType, Kind};

use super::function_builder::FunctionBuilder;
use super::ir::{Accumulator, Declaration, Expression, Intrinsic, Statement, Type, WORKGROUP_SIZE};
use crate::schedule::TuningProfile;
use crate::schedule::launch_config::LoopKind;
use crate::schedule::program::{Instruction, InstructionId, widen_to_word};

/// The number of terms that a thread may add without compensation.
const MAX_UNCOMPENSATED_TERMS: u64 = 8;

/// The subgroup size, if shuffles can exchange a `dtype` and two levels of them cover `workgroup_size` threads.
pub fn find_shuffle_subgroup_size(tuning: &TuningProfile, dtype: DType, workgroup_size: u64) -> Option<u64> {
    let size = tuning.shuffle_subgroup_size?;
    let can_shuffle = matches!(widen_to_word(dtype), DType::I32 | DType::U32 | DType::F32 | DType::F64);
    (can_shuffle && (size..=size * size).contains(&workgroup_size)).then_some(size)
}

/// One reduction of a pass, with the names of its accumulators and its combining function.
struct Reduction {
    id: InstructionId,
    dtype: DType,
    identity: InstructionId,
    value: InstructionId,
    combine: String,
    total: String,
    /// The accumulator of a sum with error compensation, which replaces `total` or is fed from it.
    compensated_total: Option<String>,
}

impl Reduction {
    fn instantiate_template(&self, template: &str) -> String {
        template.replace("_N", &format!("_{}", self.id))
    }

    /// Combines `terms` in a balanced tree.
    fn combine_pairwise(&self, terms: &[Expression]) -> Expression {
        if let [term] = terms {
            return term.clone();
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        Expression::call(&self.combine, [self.combine_pairwise(left), self.combine_pairwise(right)])
    }
}

impl FunctionBuilder<'_, '_> {
    /// Computes the reductions `ids` in one loop over the thread's items, and defines their values.
    pub fn emit_reduction_pass(&mut self, ids: &[InstructionId]) {
        let reductions: Vec<Reduction> = ids.iter().map(|&id| self.declare_reduction(id)).collect();
        self.declare_accumulators(&reductions);

        // Compensation costs three more additions, which are amortized over the unrolled items and over this interval.
        let interval = self.graph.tuning.reduction.compensation_interval;
        let is_blocked = interval > 1 && reductions.iter().any(|reduction| reduction.compensated_total.is_some());
        let counter = format!("iteration_count{}", ids[0]);
        if is_blocked {
            self.push(Statement::Var { name: counter.clone(), value: 0u32.into() });
        }
        let values: Vec<InstructionId> = reductions.iter().map(|reduction| reduction.value).collect();
        self.emit_item_loop(&values, |builder, unroll_factor| {
            for reduction in &reductions {
                let accumulator = match &reduction.compensated_total {
                    Some(compensated_total) if !is_blocked => compensated_total.clone(),
                    _ => reduction.total.clone(),
                };
                builder
                    .push(Statement::Accumulate { accumulator, term: builder.combine_items(reduction, unroll_factor) });
            }
            if is_blocked {
                builder.emit_block_flush(&reductions, &counter, interval);
            }
        });
        for reduction in &reductions {
            let Some(compensated_total) = reduction.compensated_total.as_deref() else { continue };
            if is_blocked {
                self.push(Statement::Accumulate {
                    accumulator: compensated_total.into(),
                    term: reduction.total.clone().into(),
                });
            }
            let value = Expression::call(format!("round_compensated_{}", reduction.id), [compensated_total.into()]);
            self.push(Statement::Reset { accumulator: reduction.total.clone(), value });
        }
        for reduction in &reductions {
            let value = self.reduce_group(reduction);
            self.bind_value(reduction.id, 0, value);
        }
    }

    /// Declares the types and the combining function of reduction `id`, and defines its identity.
    fn declare_reduction(&mut self, id: InstructionId) -> Reduction {
        let Instruction::Reduce { ref function, identity, value } = self.program.instructions[id].instruction else {
            unreachable!("instruction {id} is not a reduction")
        };
        let (dtype, combine) = (self.get_dtype(id), format!("combine_{id}"));
        self.kernel.declare_alias(format!("Total_{id}"), Type::Element(dtype));
        self.kernel.declare_alias(format!("Stored_{id}"), Type::for_storage(dtype));
        self.kernel.declare_combiner(&combine, function, dtype);
        self.hoist_invariants(&[identity]);
        let is_compensated = self.program.is_float_sum(id)
            && self.config.loop_kind == LoopKind::Looped
            && self.config.count_thread_items() > MAX_UNCOMPENSATED_TERMS;
        let compensated_total = is_compensated.then(|| format!("compensated_total{id}"));
        Reduction { id, dtype, identity, value, combine, total: format!("total{id}"), compensated_total }
    }

    fn declare_accumulators(&mut self, reductions: &[Reduction]) {
        let mut accumulators = Vec::new();
        for Reduction { total, combine, identity, .. } in reductions {
            let initial = self.get_value(*identity, 0);
            accumulators.push(Accumulator { name: total.clone(), combine: combine.clone(), initial });
        }
        for reduction @ Reduction { id, dtype, total, .. } in reductions {
            let Some(name) = reduction.compensated_total.clone() else { continue };
            let is_finite = format!("triga_isfinite_{}", dtype.real().wgsl());
            let is_error_finite = match dtype.kind() {
                Kind::Complex => format!("vec2({is_finite}(error.x), {is_finite}(error.y))"),
                _ => format!("{is_finite}(error)"),
            };
            let template = reduction.instantiate_template(include_str!("compensated.wgsl"));
            self.kernel.declare_template(template.replace("IS_ERROR_FINITE", &is_error_finite));
            let zero = Expression::Construct(Type::Named(format!("Total_{id}")), Vec::new());
            let initial =
                Expression::Construct(Type::Named(format!("Compensated_{id}")), vec![total.clone().into(), zero]);
            accumulators.push(Accumulator { name, combine: format!("add_compensated_{id}"), initial });
        }
        self.push(Statement::Accumulators(accumulators));
    }

    /// Combines the unrolled items of `reduction`. Its identity replaces an item that is out of range.
    fn combine_items(&self, reduction: &Reduction, unroll_factor: u64) -> Expression {
        let mut terms = Vec::new();
        for unroll_index in 0..unroll_factor {
            let value = self.get_value(reduction.value, unroll_index);
            terms.push(match self.get_range_condition(unroll_index) {
                Some(is_in_range) => {
                    Intrinsic::Select.call([self.get_value(reduction.identity, 0), value, is_in_range])
                }
                None => value,
            });
        }
        reduction.combine_pairwise(&terms)
    }

    /// Increments `counter`, and every `interval` iterations moves each plain total into its compensated total.
    fn emit_block_flush(&mut self, reductions: &[Reduction], counter: &str, interval: u32) {
        self.push(Statement::Assign { variable: counter.into(), value: Expression::from_name(counter) + 1u32 });
        self.push_if((Expression::from_name(counter) & (interval - 1)).equal_to(0u32), |builder| {
            for Reduction { total, compensated_total, identity, .. } in reductions {
                let Some(accumulator) = compensated_total.clone() else { continue };
                builder.push(Statement::Accumulate { accumulator, term: total.clone().into() });
                builder.push(Statement::Reset { accumulator: total.clone(), value: builder.get_value(*identity, 0) });
            }
        });
    }

    /// The combined totals of the thread's group.
    fn reduce_group(&mut self, reduction: &Reduction) -> Expression {
        let (group, total) = (self.config.group, Expression::from_name(&reduction.total));
        if group.size == 1 {
            return total;
        }
        let mut len = Expression::from_name(WORKGROUP_SIZE);
        let templates: &[&str] = if (!group.is_interleaved || group.size == group.workgroup_size)
            && let Some(size) = find_shuffle_subgroup_size(&self.graph.tuning, reduction.dtype, group.workgroup_size)
        {
            self.kernel.declare_constant("SUBGROUP_SIZE", size);
            len = len / "SUBGROUP_SIZE";
            &[include_str!("group_subgroup.wgsl")]
        } else if self.program.is_float_sum(reduction.id) {
            &[include_str!("group_shared.wgsl"), include_str!("strided_pairwise.wgsl")]
        } else {
            &[include_str!("group_shared.wgsl"), include_str!("strided_serial.wgsl")]
        };
        let element = Type::for_storage(reduction.dtype);
        let name = format!("totals_{element}").replace(['<', '>'], "");
        // Reductions of one type reuse one array, so each must wait until the previous one has read it.
        if !self.kernel.declare(Declaration::WorkgroupArray { name: name.clone(), element, len }) {
            self.push(Statement::Barrier);
        }
        for template in templates {
            self.kernel.declare_template(reduction.instantiate_template(template).replace("totals_T", &name));
        }
        let mut arguments = vec![total];
        arguments.extend(["thread_index", "thread_rank", "group_size", "thread_stride"].map(Expression::from_name));
        arguments.push(self.program.rereads_items().into());
        Expression::call(format!("reduce_group_{}", reduction.id), arguments)
    }
}
