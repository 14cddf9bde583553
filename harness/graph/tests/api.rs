//! What the graph trials cannot show: the budget, inputs, printing, and errors where ggml has no verdict.

use gguf_exact::{Encoding, Gguf};
use ggufcheck_corpus::RawWriter;
use ggufcheck_graph::{Context, Error, Graph, Result, TensorId, TensorType};

fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

fn file(encoding: Encoding, name: &str, ne: &[u64]) -> Gguf {
    let mut writer = RawWriter::new(encoding);
    writer.tensor(name, TensorType::F32, ne, &1.5f32.to_le_bytes()).unwrap();
    Gguf::from_bytes(writer.to_bytes()).unwrap()
}

/// a * x^2, with x and the result.
fn square(context: &mut Context) -> Result<(Graph, TensorId, TensorId)> {
    let (x, a) = (context.new_f32(&[1], &[2.0])?, context.new_f32(&[1], &[3.0])?);
    context.set_param(x)?;
    context.set_name(x, "x");
    let square = context.mul(x, x)?;
    let f = context.mul(a, square)?;
    Ok((context.build_forward(&[f]), x, f))
}

#[test]
fn running_out_says_how_much_was_needed_and_takes_nothing() -> Result<()> {
    let mut context = Context::new(64);
    let a = context.new_tensor(TensorType::F32, &[9])?;
    assert_eq!(message(context.dup(a)), "out of memory: 48 more bytes are needed, and 48 of the context's 64 are used");
    context.transpose(a)?;
    assert!(matches!(context.new_f32(&[2], &[1.0]), Err(Error::WrongSize { given: 4, .. })));
    assert_eq!(context.used(), 48);
    context.new_i32(&[4], &[1, 2, 3, 4])?;
    assert_eq!(context.used(), 64);
    Ok(())
}

#[test]
fn operations_compute_nothing_until_asked_and_can_be_computed_again() -> Result<()> {
    let mut context = Context::new(64);
    let (graph, x, f) = square(&mut context)?;
    assert_eq!(context.to_f32(f)?, [0.0]);
    context.compute(&graph)?;
    assert_eq!(context.to_f32(f)?, [12.0]);
    context.write(x, &5f32.to_le_bytes())?;
    context.compute(&graph)?;
    assert_eq!(context.to_f32(f)?, [75.0]);
    Ok(())
}

#[test]
fn a_file_is_borrowed_unless_it_is_big_endian() -> Result<()> {
    let little = file(Encoding::default(), "w", &[]);
    let big = file(Encoding { big_endian: true, ..Encoding::default() }, "w", &[1]);
    let mut context = Context::new(16);
    for (file, used) in [(&little, 0), (&big, 16)] {
        let tensor = context.borrow(file.tensor("w").unwrap())?;
        assert_eq!((context[tensor].name(), context.to_f32(tensor)?, context.used()), (Some("w"), vec![1.5], used));
    }
    Ok(())
}

#[test]
fn views_and_borrowed_tensors_cannot_be_written() -> Result<()> {
    let file = file(Encoding::default(), "w", &[1]);
    let mut context = Context::new(16);
    let (borrowed, own) = (context.borrow(file.tensor("w").unwrap())?, context.new_tensor(TensorType::F32, &[1])?);
    let view = context.transpose(own)?;
    for tensor in [borrowed, view] {
        assert!(matches!(context.write(tensor, &[0; 4]), Err(Error::ReadOnly)));
    }
    Ok(())
}

#[test]
fn impossible_shapes_are_errors() -> Result<()> {
    let five = file(Encoding::default(), "w", &[1; 5]);
    let mut context = Context::new(usize::MAX);
    assert!(matches!(context.borrow(five.tensor("w").unwrap()), Err(Error::Dimensions(5))));
    assert!(matches!(context.new_tensor(TensorType::F32, &[]), Err(Error::Dimensions(0))));
    assert!(matches!(context.new_tensor(TensorType::I8, &[usize::MAX - 15]), Err(Error::Allocation(_))));
    let huge = usize::MAX / 2;
    for ne in [&[huge][..], &[1, 1, 1, huge], &[0, huge, huge]] {
        assert!(matches!(context.new_tensor(TensorType::F32, ne), Err(Error::Overflow)), "{ne:?}");
    }
    let a = context.new_tensor(TensorType::F32, &[4, 4])?;
    assert!(matches!(context.view(a, &[1, 1, 1, 4], &[4, 4, huge], 0), Err(Error::Overflow)));
    assert!(matches!(context.view(a, &[1], &[], usize::MAX), Err(Error::Overflow)));
    assert!(matches!(context.view(a, &[2, 2], &[], 0), Err(Error::Strides { dimensions: 2, strides: 0 })));
    Ok(())
}

/// Some version of ggml lets each of these through.
#[test]
fn what_ggml_does_not_always_check_is_an_error() -> Result<()> {
    let mut context = Context::new(1024);
    let a = context.new_tensor(TensorType::F32, &[4, 4])?;
    assert_eq!(message(context.view(a, &[4, 2], &[52], 0)), "the view needs 68 bytes of a tensor that has 64");
    let transposed = context.transpose(a)?;
    assert!(matches!(context.view(transposed, &[2, 2], &[16], 0), Err(Error::RowsNotContiguous(..))));
    let (blocks, one) = (context.new_tensor(TensorType::Q8_0, &[32, 2])?, context.new_f32(&[1], &[1.0])?);
    assert!(matches!(context.transpose(blocks), Err(Error::MovesBlocks(_))));
    assert!(matches!(context.add(blocks, one), Err(Error::OperandTypes(..))));
    Ok(())
}

#[test]
fn a_long_chain_needs_no_deep_stack() -> Result<()> {
    let mut context = Context::new(1 << 24);
    let one = context.new_f32(&[1], &[1.0])?;
    let sum = (1..100_000).try_fold(one, |sum, _| context.add(sum, one))?;
    context.compute(&context.build_forward(&[sum]))?;
    assert_eq!(context.to_f32(sum)?, [100_000.0]);
    Ok(())
}

#[test]
fn text_and_dot_tell_parameters_operations_and_leaves_apart() -> Result<()> {
    let mut context = Context::new(64);
    let (graph, ..) = square(&mut context)?;
    let text = "\
nodes:
  x = parameter                 F32 ne [1, 1, 1, 1] nb [4, 4, 4, 4]
  node_1 = MUL(x, x)            F32 ne [1, 1, 1, 1] nb [4, 4, 4, 4]
  node_2 = MUL(leaf_0, node_1)  F32 ne [1, 1, 1, 1] nb [4, 4, 4, 4]
leaves:
  leaf_0 = leaf                 F32 ne [1, 1, 1, 1] nb [4, 4, 4, 4]
";
    assert_eq!(context.to_text(&graph), text);
    let dot = r#"digraph {
  rankdir=LR
  node [style=filled]
  t0 [label="x = parameter\nF32 [1, 1, 1, 1]" shape=octagon fillcolor=gold]
  t2 [label="node_1 = MUL\nF32 [1, 1, 1, 1]" shape=box fillcolor=lightblue]
  t0 -> t2 [label=src0]
  t0 -> t2 [label=src1]
  t3 [label="node_2 = MUL\nF32 [1, 1, 1, 1]" shape=box fillcolor=lightblue]
  t1 -> t3 [label=src0]
  t2 -> t3 [label=src1]
  t1 [label="leaf_0 = leaf\nF32 [1, 1, 1, 1]" shape=ellipse fillcolor=gray90]
}
"#;
    assert_eq!(context.to_dot(&graph), dot);
    Ok(())
}

#[test]
fn a_name_from_a_file_stays_text() -> Result<()> {
    let file = file(Encoding::default(), "\"]\x1b[2J\n&lt;\\", &[1]);
    let mut context = Context::new(0);
    let tensor = context.borrow(file.tensor_at(0).unwrap())?;
    let graph = context.build_forward(&[tensor]);
    assert!(context.to_text(&graph).contains(r#"  \"]\u{1b}[2J\n&lt;\\ = leaf"#));
    assert!(context.to_dot(&graph).contains(r#"[label="\\\"]\\u{1b}[2J\\n&amp;lt;\\\\ = leaf\n"#));
    Ok(())
}

#[test]
fn neighbouring_matrices_of_inputs_share_one_of_weights() -> Result<()> {
    let mut context = Context::new(1 << 16);
    let weights = context.new_f32(&[1, 1, 2, 2], &[1.0, 10.0, 100.0, 1000.0])?;
    let inputs = context.new_f32(&[1, 1, 4, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    let product = context.mul_mat(weights, inputs)?;
    context.compute(&context.build_forward(&[product]))?;
    assert_eq!(context.to_f32(product)?, [1.0, 2.0, 30.0, 40.0, 500.0, 600.0, 7000.0, 8000.0]);
    let three = context.new_f32(&[1, 1, 3, 2], &[0.0; 6])?;
    assert!(matches!(context.mul_mat(weights, three), Err(Error::Product(..))));
    Ok(())
}
