use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::{Bool, DType, Int, Tensor};

/// The model's tensors, as a manifest for `ckpt`.
pub fn manifest(model: &impl Module) -> String {
    let mut found = Found::default();
    model.visit(&mut found);
    let (tensors, settings) = (found.tensors.join(",\n"), found.settings.join(",\n"));
    let head = r#""ckpt": 1, "convention": "burn", "order": "declaration""#;
    format!(r#"{{{head}, "tensors": {{{tensors}}}, "settings": {{{settings}}}}}"#)
}

#[derive(Default)]
struct Found {
    path: Vec<(String, String)>,
    tensors: Vec<String>,
    settings: Vec<String>,
}

impl Found {
    fn add(&mut self, shape: &[usize], dtype: DType, transposed: bool) {
        let name = self.path.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(".");
        let layer = self.path.iter().rev().find_map(|(_, owner)| owner.split_once(':')).map_or("", |(_, name)| name);
        let dtype = format!("{dtype:?}").split('(').next().unwrap().to_uppercase();
        self.tensors.push(format!(r#""{name}": {{"shape": {shape:?}, "dtype": "{dtype}", "layer": "{layer}"}}"#));
        if let ("Linear", true, Some(owner)) = (layer, transposed, name.strip_suffix(".weight")) {
            self.settings.push(format!(r#""{owner}": {{"layout": "Col"}}"#));
        }
    }
}

impl ModuleVisitor for Found {
    fn enter_module(&mut self, name: &str, owner: &str) {
        self.path.push((name.into(), owner.into()));
    }
    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let saved = param.transform_for_save().val();
        // Only Debug shows that a weight is transposed on loading, as a column-layout Linear's is.
        self.add(&saved.dims(), saved.dtype(), format!("{param:?}").contains("load: true"));
    }
    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.add(&param.val().dims(), param.val().dtype(), false);
    }
    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.add(&param.val().dims(), param.val().dtype(), false);
    }
}
