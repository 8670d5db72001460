//! Choosing each service's address from Keystone's catalogue.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::config::{Key, Settings};
use super::transport::base_url;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Service {
    #[strum(to_string = "Cinder")]
    BlockStorage,
    #[strum(to_string = "Nova")]
    Compute,
}

/// What the settings say about the choice.
pub(super) struct Preferences {
    pub(super) region: Option<String>,
    interface: String,
    block_storage: Option<String>,
    compute: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Catalog(Vec<Entry>);

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: String,
    region_id: Option<String>,
    url: String,
}

impl Service {
    /// Its names in a catalogue, the most telling first.
    fn types(self) -> &'static [&'static str] {
        match self {
            Self::BlockStorage => &["volumev3", "block-storage", "block-store"],
            Self::Compute => &["compute"],
        }
    }
}

impl Preferences {
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let interface = settings.get(Key::Interface).or(settings.get(Key::EndpointType));
        let interface = interface.unwrap_or("public").trim_end_matches("URL");
        if !["public", "internal", "admin"].contains(&interface) {
            return Err(format!("interface {interface:?} is not public, internal or admin"));
        }
        let address = |key| settings.get(key).map(|url| base_url(key, url)).transpose();
        Ok(Self {
            region: settings.get(Key::RegionName).map(String::from),
            interface: interface.into(),
            block_storage: address(Key::BlockStorageEndpointOverride)?,
            compute: address(Key::ComputeEndpointOverride)?,
        })
    }
}

impl Catalog {
    /// The address under which the service has its collections.
    pub(super) fn address(
        &self,
        service: Service,
        project: &str,
        preferences: &Preferences,
    ) -> Result<String, String> {
        let (chosen, version) = match service {
            Service::BlockStorage => (&preferences.block_storage, format!("v3/{project}")),
            Service::Compute => (&preferences.compute, "v2.1".into()),
        };
        let url = match chosen {
            Some(url) => url.clone(),
            None => base_url("its address", &self.endpoint(service, preferences)?.url)?,
        };
        let is_versioned = url.split('/').skip(3).any(|it| ["v2", "v2.1", "v3"].contains(&it));
        Ok(if is_versioned { url } else { format!("{url}/{version}") })
    }

    /// The region whose volumes these are.
    pub(super) fn region(&self, preferences: &Preferences) -> Option<String> {
        self.endpoint(Service::BlockStorage, preferences).ok()?.region_id.clone()
    }

    fn endpoint(&self, service: Service, preferences: &Preferences) -> Result<&Endpoint, String> {
        let Preferences { interface, region, .. } = preferences;
        let entries =
            service.types().iter().flat_map(|name| self.0.iter().filter(|it| it.r#type == *name));
        let fitting: Vec<_> = entries
            .flat_map(|it| &it.endpoints)
            .filter(|it| {
                it.interface == *interface && (region.is_none() || it.region_id == *region)
            })
            .collect();
        let regions: BTreeSet<_> = fitting.iter().filter_map(|it| it.region_id.as_ref()).collect();
        if regions.len() > 1 {
            return Err(format!("it is in the regions {regions:?}: choose one with region_name"));
        }
        fitting.first().copied().ok_or_else(|| {
            let place = region.as_ref().map(|it| format!(" in region {it:?}")).unwrap_or_default();
            format!("the catalogue has no {interface} address for it{place}")
        })
    }
}
