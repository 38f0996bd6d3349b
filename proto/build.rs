//! Compiles the `.proto` files with protox, so that a build needs no `protoc`.

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=tickmesh");
    let public = protox::compile(["tickmesh/admin/v1/account.proto", "tickmesh/admin/v1/admin.proto"], ["."])?;
    std::fs::write(std::path::Path::new(&std::env::var("OUT_DIR")?).join("admin.bin"), public.encode_to_vec())?;
    let oneof = r#"#[derive(serde::Serialize)] #[serde(rename_all = "snake_case")]"#;
    tonic_prost_build::configure()
        .message_attribute(".", "#[derive(serde::Serialize)]")
        .enum_attribute(".tickmesh.admin.v1.SendCommandRequest.target", oneof)
        .compile_fds(public)?;
    tonic_prost_build::configure().bytes(".").compile_fds(protox::compile(["tickmesh/mesh/v1/mesh.proto"], ["."])?)?;
    Ok(())
}
