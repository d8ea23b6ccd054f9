use triga_core::Capabilities;
use triga_core::shader::Shader;

const DECLARATIONS: &str = "
    @group(0) @binding(0) var<storage, read> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @group(0) @binding(2) var<uniform> size: u32;
    var<immediate> count: u32;
    var<workgroup> tile: array<u32, 8>;
    var<workgroup> counter: atomic<u32>;
    var<private> private_value: u32;
    override LIMIT = 4u;

    fn sync() { workgroupBarrier(); }
    fn sync_if(condition: bool) { if condition { sync(); } }
    fn sync_if_set(flag: ptr<function, u32>) { if *flag > 0 { sync(); } }
    fn first(a: u32, b: u32) -> u32 { return a; }
    fn sign_of(a: u32) -> u32 { if a > 0 { return 1; } return 0; }
    fn assign(to: ptr<function, u32>, value: u32) { *to = value; }
    fn synced() -> bool { sync(); return true; }
";

fn is_accepted(parameters: &str, body: &str) -> bool {
    let source = format!(
        "{DECLARATIONS} @compute @workgroup_size(8) fn main({parameters}) {{ {body} }}
        struct Ids {{ @builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3<u32> }}"
    );
    match Shader::parse(&source, "main", &Capabilities::WEBGPU) {
        Ok(_) => true,
        Err(error) => {
            assert!(error.to_string().contains("a barrier is under"), "{error}");
            false
        }
    }
}

const PARAMETERS: &str = "@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3<u32>";

#[test]
fn barriers_in_uniform_control_flow_are_accepted() {
    for body in [
        "if lane == 0 { tile[0] = 1; } workgroupBarrier();",
        "if group.x > size + count + LIMIT + input[group.y] { return; } workgroupBarrier();",
        "for (var i = 0u; i < arrayLength(&output); i++) { if lane < i { tile[lane] = i; } storageBarrier(); }",
        "for (var i = 0u; i < lane; i++) { if i == 3 { break; } if i == 1 { continue; } } workgroupBarrier();",
        "switch lane { case 0, 1: { break; } default: { private_value = 1; } } workgroupBarrier();",
        "switch count { case 0, 1: { workgroupBarrier(); } default: { return; } } workgroupBarrier();",
        "var i = lane; i = 2; if i > 1 { workgroupBarrier(); }",
        "var i = count; if i > 1 { workgroupBarrier(); } i = lane;",
        "for (var k = 0; k < 4; k++) { var i: u32; if i == 0 { workgroupBarrier(); } i = lane; }",
        "var i = 0u; if count > 0 { i = lane; return; } if i == 0 { workgroupBarrier(); }",
        "loop { if workgroupUniformLoad(&tile[count]) == 0 { break; } workgroupBarrier(); }",
        "loop { workgroupBarrier(); if lane == 0 { break; } break; }",
        "var i = 0u; loop { workgroupBarrier(); continuing { i++; break if i > count; } }",
        "if first(count, lane) > 0 && sign_of(size) > 0 { sync(); }",
        "_ = sign_of(lane); sync_if(count > 0);",
        "var i = lane; assign(&i, count); sync_if_set(&i);",
        "if lane > 0 || count > 0 { private_value = 1; } sync();",
        "workgroupBarrier(); if lane > 0 { return; } output[0] = 1;",
    ] {
        assert!(is_accepted(PARAMETERS, body), "{body}");
    }
    assert!(is_accepted("ids: Ids", "if ids.group.x > 0 { sync(); }"));
}

#[test]
fn barriers_in_non_uniform_control_flow_are_rejected() {
    for body in [
        "if lane == 0 { workgroupBarrier(); }",
        "if lane == 0 {} else { storageBarrier(); }",
        "if lane > count { return; } workgroupBarrier();",
        "if output[0] > 0 { workgroupBarrier(); }",
        "if tile[0] > 0 { workgroupBarrier(); }",
        "if private_value > 0 { workgroupBarrier(); }",
        "if input[lane] > 0 { workgroupBarrier(); }",
        "if atomicAdd(&counter, 1u) > 0 { workgroupBarrier(); }",
        "for (var i = lane; i < 8; i++) { workgroupBarrier(); }",
        "loop { workgroupBarrier(); if lane == 0 { break; } }",
        "loop { workgroupBarrier(); continuing { break if lane == 0; } }",
        "for (var i = 0; i < 4; i++) { if lane == 0 { continue; } workgroupBarrier(); }",
        "for (var i = 0; i < 4; i++) { if lane == 0 { return; } } workgroupBarrier();",
        "var i = 0u; for (; i < lane; i++) {} if i > 2 { workgroupBarrier(); }",
        "var a = 0u; var b = 0u; for (var i = 0; i < 4; i++) { if a > 0 { sync(); } a = b; b = lane; }",
        "var i = 0u; if lane == 0 { i = 1; } if i > 0 { workgroupBarrier(); }",
        "var v = vec2(lane); v.x = 0; if v.y > 0 { workgroupBarrier(); }",
        "var v = vec2(0u); v[lane] = 1; if v.y > 0 { workgroupBarrier(); }",
        "switch lane { case 0: { workgroupBarrier(); } default: {} }",
        "switch count { case 0: { if lane == 0 { break; } workgroupBarrier(); } default: {} }",
        "switch lane { case 0: { return; } default: {} } workgroupBarrier();",
        "_ = workgroupUniformLoad(&tile[lane]);",
        "if lane == 0 { sync(); }",
        "sync_if(lane > 0);",
        "if sign_of(lane) > 0 { sync(); }",
        "var i = 0u; assign(&i, lane); sync_if_set(&i);",
        "var i = 0u; if lane > 0 { assign(&i, 1u); } sync_if_set(&i);",
        "if lane > 0 && synced() {}",
    ] {
        assert!(!is_accepted(PARAMETERS, body), "{body}");
    }
    assert!(!is_accepted("ids: Ids", "if ids.lane > 0 { sync(); }"));
}
