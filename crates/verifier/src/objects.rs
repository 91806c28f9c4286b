//! The objects that pointers can point to: arguments, module variables and private variables.

use clscope_ir::{ImageShape, ParameterKind, Space};
use clscope_passes::Root;
use clscope_report::{ArgumentShape, BufferShape, ImageFormat};
use rustc_hash::FxHashMap;

use crate::Problem;

pub type ObjectId = usize;

pub const NULL: ObjectId = 0;
/// The target of a pointer whose object is not known. A kernel that can use one is never proved.
pub const WILD: ObjectId = 1;

/// An allocation. Objects that may overlap are in the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    Host(u32),
    Own(ObjectId),
}

#[derive(Clone)]
pub struct Object {
    pub root: Root,
    pub name: String,
    pub space: Space,
    pub memory: Memory,
    /// The object's offset in its memory.
    pub start: u64,
    pub bytes: Option<u64>,
    pub image: Option<Image>,
}

#[derive(Clone, Copy)]
pub struct Image {
    pub shape: ImageShape,
    pub format: Option<ImageFormat>,
}

pub struct Objects {
    all: Vec<Object>,
    /// The object that each root points to, and how far into it.
    roots: FxHashMap<Root, (ObjectId, u64)>,
}

impl Objects {
    pub fn new(problem: &Problem) -> Objects {
        let mut objects = Objects { all: Vec::new(), roots: FxHashMap::default() };
        objects.add(Root::Null, "a null pointer", Space::Global, Some(0));
        objects.add(Root::Null, "an unknown object", Space::Global, Some(0));
        objects.roots.insert(Root::Null, (NULL, 0));
        let parameters = problem.kernel.parameters.iter().zip(&problem.launch.arguments);
        for (index, (parameter, argument)) in (0..).zip(parameters) {
            let (root, name) = (Root::Argument(index), &parameter.name);
            match (argument, parameter.kind) {
                (ArgumentShape::Value { pointers, .. }, ParameterKind::Value { bytes }) => {
                    objects.add(root, name, Space::Constant, Some(bytes));
                    for &(offset, buffer) in pointers {
                        let root = Root::Field { index, offset };
                        objects.add_buffer(root, name, Space::Global, buffer);
                    }
                }
                (&ArgumentShape::Buffer(buffer), ParameterKind::Pointer { space, .. }) => {
                    objects.add_buffer(root, name, space, buffer);
                }
                (_, ParameterKind::Sampler) => objects.add(root, name, Space::Constant, Some(4)),
                (&ArgumentShape::Image(texels, format), ParameterKind::Image { shape, .. }) => {
                    let id = objects.all.len();
                    objects.add_buffer(root, name, Space::Global, texels);
                    objects.all[id].image = Some(Image { shape, format });
                }
                (&ArgumentShape::Local(bytes), _) => objects.add(root, name, Space::Local, bytes),
                (ArgumentShape::Null, _) => _ = objects.roots.insert(root, (NULL, 0)),
                // With no object, the argument is a wild pointer, through which nothing is proved.
                (
                    ArgumentShape::Stray
                    | ArgumentShape::Value { .. }
                    | ArgumentShape::Buffer(_)
                    | ArgumentShape::Image(..),
                    _,
                ) => {}
            }
        }
        for (id, global) in &problem.module.globals {
            objects.add(Root::Global(id), &global.name, global.space, Some(global.bytes));
        }
        for (id, variable) in &problem.flat.function.variables {
            objects.add(Root::Variable(id), &variable.name, Space::Private, Some(variable.bytes));
        }
        objects
    }

    fn add(&mut self, root: Root, name: &str, space: Space, bytes: Option<u64>) {
        let id = self.all.len();
        let name = match name {
            _ if root == Root::Null => name.to_owned(),
            "" => "an unnamed object".to_owned(),
            _ => format!("`{name}`"),
        };
        let memory = Memory::Own(id);
        self.all.push(Object { root, name, space, memory, start: 0, bytes, image: None });
        self.roots.insert(root, (id, 0));
    }

    fn add_buffer(&mut self, root: Root, name: &str, space: Space, buffer: BufferShape) {
        let id = self.all.len();
        self.add(root, name, space, buffer.bytes);
        (self.all[id].memory, self.all[id].start) = (Memory::Host(buffer.memory), buffer.start);
        self.roots.insert(root, (id, buffer.offset));
    }

    /// The objects that lie in this memory.
    pub fn within(&self, memory: Memory) -> impl Iterator<Item = (ObjectId, &Object)> {
        self.all.iter().enumerate().filter(move |(_, object)| object.memory == memory)
    }

    pub fn at(&self, root: Root) -> (ObjectId, u64) {
        self.roots.get(&root).copied().unwrap_or((WILD, 0))
    }
}

impl std::ops::Index<ObjectId> for Objects {
    type Output = Object;
    fn index(&self, id: ObjectId) -> &Object {
        &self.all[id]
    }
}
