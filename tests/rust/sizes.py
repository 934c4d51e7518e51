"""Bodies of `fn size(flag: bool, n: usize) -> usize`, whose arguments the interpreter is not told."""

ITEMS = """
const BASE: usize = 4 * 8;
const TABLE: [(usize, usize); 2] = [(1, 2), (3, 4)];
#[derive(Clone, Copy, PartialEq, Default)]
enum Kind { #[default] Small, Large = 5, Huge }
enum Plan { Flat(usize), Deep { layers: usize, width: usize } }
#[derive(Clone, Default)]
struct Sizes { width: usize, extra: Option<usize>, list: Vec<usize> }
impl Sizes {
    const LIMIT: usize = 7;
    fn grow(&mut self, by: usize) -> &mut Self { self.width += by; self }
    fn doubled(mut self) -> Self { self.width *= 2; self }
}
impl From<usize> for Sizes { fn from(width: usize) -> Self { Self { width, ..Default::default() } } }
impl From<(usize, usize)> for Sizes { fn from((a, b): (usize, usize)) -> Self { Self::from(a * b) } }
trait Wide { const PARTS: usize; fn width(&self) -> usize; fn part(&self) -> usize { self.width() / Self::PARTS } }
impl Wide for Sizes { const PARTS: usize = 3; fn width(&self) -> usize { self.width } }
struct Grid<const N: usize>;
impl<const N: usize> Grid<N> { fn cells(&self) -> usize { N * N } }
struct Block;
trait Deep { fn depth(&self) -> usize { 1 } fn heads(&self) -> usize; }
impl Block { fn heads(&self) -> usize { 4 } }
impl Deep for Block { fn depth(&self) -> usize { 2 } fn heads(&self) -> usize { 8 } }
fn heads_of<T: Deep>(of: &T) -> usize { of.heads() }
struct Row<const N: usize = 2>([usize; N]);
impl<const N: usize> Row<N> { fn of(items: [usize; N]) -> Self { Self(items) } fn width(&self) -> usize { N } }
fn last(#[cfg(feature = "off")] skipped: usize, kept: usize) -> usize { kept }
fn part_of<T: Wide>(of: &T) -> usize { of.part() + T::PARTS }
fn length<const N: usize>(_: [usize; N]) -> usize { N }
fn half(n: usize) -> Result<usize, String> { if n % 2 == 1 { return Err("odd".into()); } Ok(n / 2) }
fn quarter(n: usize) -> Result<usize, String> { Ok(half(half(n)?)?) }
fn gcd(a: usize, b: usize) -> usize { if b == 0 { a } else { gcd(b, a % b) } }
fn bump(value: &mut usize) { *value += 1; }
fn apply(f: impl Fn(usize) -> usize) -> usize { f(f(1)) }
fn counter() -> impl FnMut() -> usize { let mut count = 0; move || { count += 1; count } }
struct Odd(usize);
impl Clone for Odd { fn clone(&self) -> Self { Odd(self.0 + 1) } }
#[derive(Clone)]
struct Holder { odd: Odd, width: usize }
static LAZY: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| BASE + 1);
use std::{collections::{BTreeMap, HashMap, HashSet}, path::{Path, PathBuf}};
macro_rules! double { ($x:ident) => { $x *= 2 }; }
macro_rules! sum { ($($x:expr),* $(,)?) => { 0 $(+ $x)* }; }
macro_rules! square { ($x:expr) => {{ let side = $x; side * side }}; }
macro_rules! leave_if { ($test:expr) => { if $test { return 9; } }; }
"""

KNOWN = {
    "*LAZY + 1": 34,
    "let mut v = vec![1, 1, 2]; v.dedup(); v.len() * 10 + [1, 1, 2].into_iter().collect::<HashSet<_>>().len()": 22,
    'let mut m = HashMap::from([("a", 1), ("b", 2)]); m.insert("a", 7); m["a"] * m.len() + m.get("b").unwrap()': 16,
    "let m: BTreeMap<usize, usize> = [(9, 1), (2, 5)].into_iter().collect(); *m.values().next().unwrap()": 5,
    'let k = 7; format!("{k:03}{}{x}", 1, x = "2").parse::<usize>().unwrap() + concat!("a", 10).len()': 715,
    'Path::new("a/b.c.d").with_extension("ef").parent().unwrap().join("xyz").to_str().unwrap().len()': 5,
    'let mut p = PathBuf::from("a"); p.push("b.mpk"); p.set_extension("mpk.gz"); p.display().to_string().len()': 10,
    '"64,128".split(\',\').map(|s| s.parse::<usize>().unwrap()).sum::<usize>() + ("a".to_string() + "b").len()': 194,
    "let mut c = 0; let mut f = move || { c += 1; c }; f(); let mut g = f; g(); g() * 10 + f()": 32,
    "let mut c = 0; let f = move |_| { c += 1; c }; (0..3).map(f).sum::<usize>() + (0..2).map(f).sum::<usize>()": 9,
    "Holder { odd: Odd(1), width: 5 }.clone().width": 5,
    "(7 + 5) * 3 / 5 % 4 + (1 << 4) + 0x10 + 1_000usize": 1035,
    "(-7i32 / 2 + 10 + -7 % 2) as usize": 6,
    "(BASE + 5 + 7) & !7": 40,
    "300usize as u8 as usize": 44,
    "(10.0_f32 * 0.7) as usize * 10 + (90 as f64 * 0.7) as usize": 132,
    "let ratio: f32 = 0.29; (100 as f32 * ratio) as usize": 29,
    "let ratio: f64 = 0.29; (100 as f64 * ratio) as usize": 28,
    "(2.5f64.round() + (-0.5f64).ceil() + 17f64.sqrt().floor() + 2f64.powi(3)) as usize": 15,
    "(-3.0f32) as usize + 2usize.pow(5).max(7).min(30) + 7usize.div_ceil(2) + 5usize.next_power_of_two()": 42,
    "3usize.saturating_sub(5) + (3i32.saturating_sub(5) + 9) as usize + 3usize.checked_sub(4).unwrap_or(10)": 17,
    "usize::max(2, 3) + std::cmp::min(4, 5) + usize::from(true) + usize::try_from(6i64).unwrap()": 14,
    "let (a, [b, .., c]) = (1, [2, 9, 9, 3]); let (mut x, mut y) = (a, b); (x, y) = (y, c); x * 10 + y": 23,
    "TABLE[1].0 + TABLE.len() + Sizes::LIMIT + Kind::Huge as usize": 18,
    "let x = 1; { let x = 5; let _ = x; } let f = || x; let x = 7; f() + x": 8,
    "let mut x = 1; let f = move || x; x = 5; f() + x": 6,
    "let mut next = counter(); next(); next() * 10 + next()": 23,
    "apply(|x| x * 3 + 1) + apply(|x| gcd(x * 12, 18))": 31,
    "let mut v = vec![1, 2]; v.push(3); v.extend([4, 5]); v.insert(0, 9); v.remove(1); v.pop(); v[0] * v.len()": 36,
    "let a = vec![1, 2]; let mut b = a.clone(); b[0] = 7; a[0] + b[0]": 8,
    "let mut v = vec![1, 2, 3]; for x in v.iter_mut() { *x *= 2; } for x in &mut v { *x += 1; } v.iter().sum()": 15,
    "[1, 2, 4].windows(2).map(|w| w[0] * w[1]).sum::<usize>() + [1, 2, 3][1..].iter().product::<usize>()": 16,
    "[5, 6].iter().zip(1..3).enumerate().rev().map(|(i, (a, b))| i * a + b).fold(0, |s, x| s * 10 + x)": 81,
    "(0..10).step_by(3).filter(|x| x % 2 == 1).chain(std::iter::once(2)).flat_map(|x| vec![x; 2]).count()": 6,
    "let mut width = 1; let v: Vec<usize> = (0..3).map(|_| { width *= 2; width }).collect(); v[1] + width": 12,
    "(1..=3).scan(1, |s, x| { *s *= x; Some(*s) }).last().unwrap()": 6,
    "let (a, b): (Vec<usize>, Vec<usize>) = TABLE.into_iter().unzip(); a[1] * b[1]": 12,
    "[8, 4].iter().map(|&x| quarter(x)).collect::<Result<Vec<_>, _>>().unwrap()[0]": 2,
    "let a: [usize; 3] = std::array::from_fn(|i| i * 2); a.map(|x| x + 1)[2] + length(a)": 8,
    "let mut it = [3, 4, 5].into_iter(); it.next(); it.next().unwrap() + it.sum::<usize>()": 9,
    "quarter(6).unwrap_or(9) + Some(2).map(|x| x * 2).filter(|x| *x > 3).or(Some(7)).map_or(0, |x| x)": 13,
    "let Some(x) = (2 > 1).then(|| 3) else { return 1 }; if let Ok(y) = half(x) { y } else { 6 }": 6,
    "match (Plan::Deep { layers: 2, width: 8 }) { Plan::Flat(w) => w, Plan::Deep { layers: 0..=1, .. } => 1,"
    " Plan::Deep { width, .. } if width > 4 => width, _ => 2 }": 8,
    'match "base" { "tiny" | "small" => 1, "base" => 2, _ => 3 }': 2,
    "(matches!(Kind::default(), Kind::Small | Kind::Huge) && Kind::Large != Kind::Huge) as usize": 1,
    "let mut s = Sizes::default(); s.grow(2).grow(3); bump(&mut s.width); s.doubled().width": 12,
    "let mut s = Sizes { extra: 3.into(), ..Default::default() }; if let Some(x) = &mut s.extra { *x += 1; }"
    " if let Some(ref mut x) = s.extra { *x *= 2; } s.extra.unwrap()": 8,
    "let a: Sizes = 6.into(); let b = Sizes::from((2, 6)); a.part() + part_of(&b)": 9,
    "let list = (0..4).collect(); Sizes { list, ..Sizes::default() }.list.len()": 4,
    "let grid: Grid<3> = Grid; grid.cells() + Grid::<{ 1 + 1 }>.cells()": 13,
    "let mut x = 100; let mut k = 0; while x > 1 { x /= 2; if x == 12 { continue; } k += 1; } k": 5,
    "let mut k = 0; 'outer: for i in 0..5 { for j in 0..5 { if i * j == 6 { break 'outer; } k += 1; } } k": 13,
    "let mut x = 1; let y = loop { x *= 3; if x > 20 { break x + 1; } }; y": 28,
    "let (mut a, mut b) = (1, 2); std::mem::swap(&mut a, &mut b); a * 10 + b": 21,
    "let x; if BASE > 1 { x = 3 } else { x = 4 } const Y: usize = 2; fn z() -> usize { Y } x + z()": 5,
    "let mut x = 3; double!(x); let side = 2; sum!(x, 1 + 1, square!(side + 1)) * 2 + side": 36,
    "let k = 3; macro_rules! scaled { ($x:expr) => { $x * k }; } scaled!(1 + 1)": 6,
    "(1..).zip([5, 6]).map(|(a, b)| a * b).sum()": 17,
    "let mut v = [1, 2, 3]; v.swap(0, 2); let first = v[0]; v.fill(4); first + v[1]": 7,
    'last(#[cfg(feature = "off")] 1, 2) * 10 + (#[cfg(feature = "off")] 3, 4, 5).0': 24,
    'match 1 { #[cfg(feature = "off")] 1 => 5, _ => 6 }': 6,
    "match (1, 7) { (x, _) | (_, x) if x > 5 => x, _ => 2 }": 7,
    "Row::of([1, 2, 3]).width()": 3,
    "Block.depth() * 10 + Block.heads()": 24,
    "let mut v = vec![1, 2]; (&mut v).into_iter().for_each(|x| *x *= 3); v[1]": 6,
    "let mut x = 2usize; x.max({ x = 9; 1 })": 2,
    "let a: Result<[usize; 3], _> = vec![1, 2].try_into(); if a.is_ok() { 1 } else { 2 }": 2,
    "let mut x = 1; let _ = half(3).inspect_err(|_| x += 1).map_err(|_| x *= 5); x": 10,
    """"héllo".chars().count() * 100 + ('z' as usize - 'a' as usize + 1)""": 526,
    "let mut v = vec![1, 2, 3, 4]; v.retain(|x| x % 2 == 0); v[0] * 10 + v.len()": 22,
    "[1, 9, 1].iter().take_while(|x| **x < 5).count() * 10 + [1, 9, 1].iter().skip_while(|x| **x < 5).count()": 12,
    "1000f64.log(10.0) as usize * 10 + 64f32.log(2.0).round() as usize": 26,
    "[1, 2].into_iter().try_fold(1, |sum, x| half(sum * x * 2)).unwrap()": 2,
    "[4, 3, 4].into_iter().try_fold(0, |_, x| half(x)).unwrap_or(9)": 9,
    "let mut a = vec![1]; a.clone_from(&vec![2, 3]); a.len()": 2,
    "let mut v = vec![5; 4000]; for i in 0..4000 { v[i] = v[i] * 2 - 5; } v[3999]": 5,
    # What every way agrees on is known, whatever the arguments are.
    "if flag { 3 } else { 1 + 2 }": 3,
    "if flag { panic!() } 4": 4,
    "let mut v = vec![1, 2]; if flag { v[0] = 5; } v[1] + v.len()": 4,
    "let mut s = Sizes::from(6); for _ in 0..n { s.list.push(1); } s.width": 6,
    "let mut v = vec![1, 2]; v[n % 2] = 7; v.len()": 2,
    "half(n).map(|_| 5).unwrap()": 5,
    'let mut x = 2; println!("{x} {}", x + n); x += 1; x': 3,
    "vec![0.0; 1_000_000].len()": 1_000_000,
}

UNKNOWN = [
    "vec![Odd(1); 3][0].0",
    "std::rc::Rc::new(Odd(1)).clone().0",
    "Holder { odd: Odd(1), width: 5 }.clone().odd.0",
    "*HashMap::from([(1, 1), (2, 5)]).values().next().unwrap()",
    "HashSet::from([n, 1]).len()",
    "<[usize; 2]>::try_from(vec![1; n]).unwrap_or([3, 3])[0]",
    'fn f(on: bool) -> Result<usize, E> { ensure!(on, "off"); Ok(3) } f(flag).unwrap_or(5)',
    "n + 1",
    "let mut x = 1; let never_awaited = async { x = 2; }; x",
    "[2, n].into_iter().try_fold(0, |_, x| half(x)).unwrap_or(9)",
    "let mut v = vec![5; 4000]; for i in 0..4000 { v[i] = v[i] * 2 - 4; } v[3999]",
    "if flag { 1 } else { 2 }",
    "let mut x = 1; if flag { x = 2; } x",
    "if flag { return 2; } 1",
    "let mut x = 1; flag && { x = 2; true }; x",
    "let f = |x: &mut usize| { if flag { return; } *x = 2; }; let mut x = 1; f(&mut x); x",
    "let mut x = 1; for _ in 0..n { x *= 2; } x",
    "let (mut a, mut b, mut c) = (1, 1, 1); for _ in 0..n { a = b; b = c; c = 2; } a",
    "let mut x = 1; for i in 0..3 { if i == n { break; } x += 1; } x",
    "let mut x = 1; for i in 0..3 { if i == n { continue; } x += 1; } x",
    "let mut x = 1; while x < n { x += 1; } x",
    "let mut x = 1; 'a: { if flag { break 'a; } x = 2; } x",
    "for i in 0..n { if i == 2 { return 5; } } 1",
    "let (mut a, mut b) = (1, 1); let r = if flag { &mut a } else { &mut b }; *r = 2; a",
    "let mut v = vec![1, 2]; v[n % 2] = 7; v[0]",
    "let mut v = vec![1, 2]; if flag { v.push(3); } v.len()",
    "let mut s = Sizes::from(1); if flag { s.grow(1); } s.width",
    "let mut x = 1; let _ = half(n).map(|_| x = 2); x",
    "match Some(n) { Some(0) => 1, _ => 2 }",
    "match Some(1) { Some(_) if flag => 1, _ => 2 }",
    "quarter(n).map(|_| 1).unwrap_or(2)",
    "leave_if!(flag); 1",
    "let mut v = vec![1, 2]; v.retain(|x| *x < n); v.len()",
    "(0..5).take_while(|x| *x < n).count()",
    # Rust would know these. The interpreter need not, but must not answer as if the code did nothing.
    "let mut v = vec![1, 2]; v.rotate_left(1); v[0]",
    "let mut v = vec![1, 2]; v[..n % 2].fill(5); v[0]",
    "let mut x = 1; std::hint::black_box(&mut x).clone_from(&2); x",
    "let mut x = 1; std::thread::scope(|_| x = 2); x",
    "let x = std::cell::Cell::new(1); x.set(2); x.get()",
    "let mut x = 1; unsafe { *(&mut x as *mut usize) = 2; } x",
    "let mut x = 0; let _: Vec<_> = (0..9).map(|_| x += 1).take(2).collect(); x",
    "let mut x = 0; (0..3).map(|i| { x += 1; x * 10 + i }).rev().next().unwrap()",
    "let mut x = 2; (0..3).any(|i| { x = i; i == 1 }); x",
    "let mut it = 0..5; for _ in it.by_ref().take(2) {} it.count()",
    "let mut v = vec![1, 2]; debug_assert!(v.pop().is_some()); v.len()",
    "let k = 3; macro_rules! outer { () => { k }; } let k = 4; outer!()",
    "let ratio = 0.29; (100.0 * ratio) as usize",
    "if cfg!(debug_assertions) { 1 } else { 2 }",
    "match 1 { #[cfg(debug_assertions)] 1 => 5, _ => 6 }",
    "(#[cfg(debug_assertions)] 3, 4, 5).0",
    "heads_of(&Block)",
    "let x = 3 << 7; let byte: u8 = x; byte as usize",
    "let mut seen = 0; (0..5).take_while(|x| { seen += 1; *x < 2 }).count(); seen",
]
