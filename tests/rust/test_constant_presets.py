import pytest

from tests.rust.crates import crate, read, shapes

LIBRARY = """
pub struct Sizes { width: usize }
pub struct Release { stems: &'static [&'static str] }
pub const SMALL: Sizes = Sizes { width: 3 };
pub const TWO_STEMS: Release = Release { stems: &["drums", "bass"] };
impl Sizes { pub fn of(release: &Release) -> Self { Self { width: 4 * release.stems.len() } } }
#[derive(Module, Debug)]
pub struct Net { fc: Linear }
impl Net {
    pub fn new(sizes: &Sizes, device: &Device) -> Self {
        Self { fc: LinearConfig::new(sizes.width, 2).with_bias(false).init(device) }
    }
}
"""


@pytest.mark.parametrize(("width", "call"), [(3, "Net::new(SMALL, device)"), (8, "Sizes::of(&TWO_STEMS)")])
def test_a_librarys_constants_are_presets(tmp_path, width, call):
    model = read(crate(tmp_path, LIBRARY), fit={"fc.weight": [width, 2]})
    assert shapes(model) == {"fc.weight": [width, 2]} and not model.unchecked
    assert any(call in note for note in model.notes)
