//! The client with the standard movement. A game with its own has a crate like this one.

tickmesh_client_web::export!(tickmesh_client_web::Movement::default());
