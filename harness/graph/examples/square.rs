//! Builds f = a * x^2 with x = 2 as a parameter and a = 3, and prints f, the graph and its dot.

use ggufcheck_graph::{Context, Result};

fn main() -> Result<()> {
    let mut context = Context::new(1024);
    let x = context.new_f32(&[1], &[2.0])?;
    context.set_param(x)?;
    let a = context.new_f32(&[1], &[3.0])?;
    let square = context.mul(x, x)?;
    let f = context.mul(a, square)?;
    for (tensor, name) in [(x, "x"), (a, "a"), (square, "square"), (f, "f")] {
        context.set_name(tensor, name);
    }

    let graph = context.build_forward(&[f]);
    context.compute(&graph)?;
    println!("f = {}\n", context.to_f32(f)?[0]);
    println!("{}", context.to_text(&graph));
    print!("{}", context.to_dot(&graph));
    Ok(())
}
